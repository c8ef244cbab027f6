#include "finalize/finalize.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "arch/arch.h"
#include "common/error.h"
#include "common/log.h"
#include "finalize/steps.h"

static bool write_payload(const struct job *job, const char *part, GBytes *payload,
                          GError **error) {
    progress_begin(job->progress, "writing", part, 0, 0);
    return snapshot_write_part(job->snapshot, part, g_bytes_get_data(payload, NULL),
                               g_bytes_get_size(payload), error);
}

static bool blame_snapshot(const struct job *job, GError **error) {
    g_prefix_error(error, "snapshot %s: ", job->snapshot->info->id);
    return false;
}

static bool keep_and_unwind(struct job *job, GBytes *part, GError **error) {
    const struct snapshot *snapshot = job->snapshot;
    g_autoptr(GPtrArray) stacks = captured_stacks_parse(part, error);
    if (!stacks)
        return blame_snapshot(job, error);
    AUTO(address_map) map = address_map_new(snapshot->records);
    struct captured_stacks captured = {stacks, map};
    survey_stacks(job, &captured);
    if (!keep_modules(job, error))
        return blame_snapshot(job, error);
    progress_begin(job->progress, "writing", PART_MODULES, 0, 0);
    if (!job_save_modules(job, error))
        return false;
    if (job->options.keep_only)
        return true;

    bool final = false;
    g_autoptr(GBytes) unwound = unwind_stacks(job, &captured, &final);
    return write_payload(job, PART_UNWOUND, unwound, error) &&
           (!final || snapshot_remove_part(snapshot, PART_STACKS, error));
}

/* Stack bytes that outlive their unwinding wait for a module, or their finalizer was interrupted.
 * Unwinding them again is right either way, but only their owner can. */
static bool use_stack_bytes(struct job *job, GError **error) {
    const struct snapshot *snapshot = job->snapshot;
    const char *id = snapshot->info->id;
    progress_begin(job->progress, "reading", PART_STACKS, 0, 0);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) part = snapshot_read_part(snapshot, PART_STACKS, &cause);
    bool is_native = strcmp(snapshot->info->architecture, ARCH_NAME) == 0;
    if (part && is_native)
        return keep_and_unwind(job, part, error);

    bool out_of_reach = part || cause->code == ENOENT || cause->code == EACCES;
    if (out_of_reach && snapshot_has_part(snapshot, PART_UNWOUND))
        return true;
    if (part)
        return fail(error, "snapshot %s is from %s, and must be finalized once on such a machine",
                    id, snapshot->info->architecture);
    if (cause->code == EACCES)
        return fail(error,
                    "snapshot %s: only its owner may read its stack bytes; run "
                    "`sudo spikectl finalize %s` once",
                    id, id);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

/* Names that cannot be read are simply made again. */
static struct name_table *earlier_names(const struct snapshot *snapshot) {
    g_autoptr(GBytes) part = snapshot_read_part(snapshot, PART_NAMES, NULL);
    return part ? name_table_parse(part, NULL) : NULL;
}

static bool resolve(struct job *job, GError **error) {
    progress_begin(job->progress, "reading", PART_UNWOUND, 0, 0);
    g_autoptr(GBytes) part = snapshot_read_part(job->snapshot, PART_UNWOUND, error);
    if (!part)
        return false;
    struct unwound unwound;
    if (!unwound_parse(part, job->module_count, &unwound, error))
        return blame_snapshot(job, error);

    AUTO(name_table) earlier = earlier_names(job->snapshot);
    g_autoptr(GBytes) names = resolve_places(job, &unwound, earlier);
    return write_payload(job, PART_NAMES, names, error);
}

/* The lock only saves work, so a file system that has none does no harm. */
static int lock_snapshot(const struct snapshot *snapshot) {
    int lock = snapshot->read_only ? -1 : openat(snapshot->folder, ".", O_RDONLY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (isatty(STDERR_FILENO))
            log_info("waiting for another finalization of %s", snapshot->info->id);
        TEMP_FAILURE_RETRY(flock(lock, LOCK_EX));
    }
    return lock;
}

bool finalize_snapshot(struct snapshot *snapshot, const struct finalize_options *options,
                       GError **error) {
    AUTO_FD lock = lock_snapshot(snapshot);
    AUTO(job) job = job_new(snapshot, options, error);
    bool done = job && use_stack_bytes(job, error) &&
                (job->options.keep_only || (resolve(job, error) && stacks_load(snapshot, error)));
    if (job)
        progress_end(job->progress, job->options.timings);
    /* A reader that hangs has the descriptor too. */
    if (lock >= 0)
        flock(lock, LOCK_UN);
    return done;
}
