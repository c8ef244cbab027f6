#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/files.h"
#include "common/log.h"
#include "common/quantity.h"
#include "common/text.h"
#include "contract/snapshot.h"
#include "finalize/packing.h"
#include "render/conclude.h"
#include "snapshot/store.h"
#include "verbs/module_fds.h"
#include "verbs/verb.h"

static struct {
    gboolean all;
    gboolean timings;
    gboolean keep_only;
    char **search_dirs;
    char **module_fds;
    char *module_timeout;
} given;

static const GOptionEntry own_options[] = {
    {"all", 0, 0, G_OPTION_ARG_NONE, &given.all,
     "Every snapshot that is not finalized; with --search-dir, every snapshot", NULL},
    {"search-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.search_dirs,
     "Look for debug files below this folder (repeatable)", "DIR"},
    {"module-timeout", 0, 0, G_OPTION_ARG_STRING, &given.module_timeout,
     "Give up on a module that takes longer to read (20s)", "DURATION"},
    {"timings", 0, 0, G_OPTION_ARG_NONE, &given.timings, "Say where the time went", NULL},
    {"keep-only", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &given.keep_only, NULL, NULL},
    {"module-fd", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_STRING_ARRAY, &given.module_fds, NULL,
     NULL},
    {0},
};

static void print_outcome(const struct snapshot *snapshot, json_object *verdict) {
    const char *summary = json_get_text(verdict, "summary");
    g_autofree char *line = text_printable(summary ? summary : "");
    printf("%s  %s\n", snapshot->info->id, line);
    fflush(stdout);
    for (guint i = 0; i < snapshot->stacks->warnings->len; i++)
        log_warning("%s", (const char *)snapshot->stacks->warnings->pdata[i]);
}

/* A pack takes the new names in, so that later readers see them. */
static bool save_result(const struct snapshot *snapshot, GError **error) {
    if (snapshot->pack && access(snapshot->pack, W_OK) == 0) {
        g_autofree char *target = realpath(snapshot->pack, NULL);
        return pack_snapshot(snapshot, target ? target : snapshot->pack, error);
    }
    if (snapshot->read_only)
        log_warning("snapshot %s may not be written to, so this result is not saved",
                    snapshot->info->id);
    return true;
}

/* Adds the verdict to `verdicts`, or prints it if that is NULL. */
static bool finalize_one(const char *store, const char *id, const struct finalize_options *options,
                         json_object *verdicts, GError **error) {
    AUTO(snapshot) snapshot = store_open_snapshot(store, id, error);
    if (!snapshot || !finalize_snapshot(snapshot, options, error))
        return false;
    if (options->keep_only)
        return true;

    g_autoptr(json_object) verdict = NULL;
    if (!conclude_snapshot(snapshot, &verdict, error) || !save_result(snapshot, error))
        return false;
    if (verdicts)
        json_object_array_add(verdicts, g_steal_pointer(&verdict));
    else
        print_outcome(snapshot, verdict);
    return true;
}

static bool has_file(const struct store_entry *entry, const char *name) {
    g_autofree char *path = g_build_filename(entry->store, entry->id, name, NULL);
    return access(path, F_OK) == 0;
}

static bool is_due(const struct store_entry *entry) {
    return given.search_dirs || !has_file(entry, SNAPSHOT_SUMMARY) || has_file(entry, PART_STACKS);
}

/* One bad snapshot does not keep the others from being finalized. */
static bool finalize_all(const char *store, const struct finalize_options *options,
                         json_object *verdicts, GError **error) {
    g_autoptr(GPtrArray) entries = store_list(store, error);
    unsigned due = 0;
    unsigned failed = 0;
    for (guint i = 0; entries && i < entries->len; i++) {
        const struct store_entry *entry = entries->pdata[i];
        if (!is_due(entry))
            continue;
        due++;
        g_autoptr(GError) cause = NULL;
        /* The daemon may have evicted it meanwhile. */
        if (!finalize_one(entry->store, entry->id, options, verdicts, &cause) &&
            has_file(entry, ".")) {
            log_error("%s", cause->message);
            failed++;
        }
    }
    if (entries && due == 0 && !verdicts)
        puts("Nothing to finalize.");
    return entries && (failed == 0 || fail(error, "%u of %u snapshots failed", failed, due));
}

static bool check_usage(const char *id, struct finalize_options *options, GError **error) {
    if ((id != NULL) == (given.all != FALSE))
        return fail(error, "name one snapshot, such as `last`, or give --all");
    for (char **folder = given.search_dirs; folder && *folder; folder++) {
        g_autoptr(DIR) listing = opendir(*folder);
        if (!listing)
            return fail_errno(error, errno, "--search-dir: cannot read %s", *folder);
    }
    if (given.module_timeout &&
        !parse_duration(given.module_timeout, &options->module_timeout_ns, error)) {
        g_prefix_error(error, "--module-timeout: ");
        return false;
    }
    return !given.module_timeout || options->module_timeout_ns > 0 ||
           fail(error, "--module-timeout: it must be longer than 0");
}

static int run_finalize(const struct invocation *invocation, GError **error) {
    const char *id = invocation->operands[0];
    g_autoptr(GArray) descriptors = module_fds_parse(given.module_fds, error);
    struct finalize_options options = {.descriptors = descriptors,
                                       .search_dirs = (const char *const *)given.search_dirs,
                                       .keep_only = given.keep_only,
                                       .timings = given.timings};
    if (!descriptors || !check_usage(id, &options, error))
        return EXIT_USAGE;

    g_autoptr(json_object) verdicts = invocation->json ? json_object_new_array() : NULL;
    bool done = id ? finalize_one(invocation->store, id, &options, verdicts, error)
                   : finalize_all(invocation->store, &options, verdicts, error);
    if (verdicts && (!id || json_length(verdicts) > 0))
        puts(json_pretty(id ? json_object_array_get_idx(verdicts, 0) : verdicts));
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct verb finalize_verb = {
    .name = "finalize",
    .operands = "(ID | --all)",
    .summary = "Unwind and name stacks, or name them again",
    .most_operands = 1,
    .takes = TAKES_STORE | TAKES_JSON,
    .options = own_options,
    .run = run_finalize,
};
REGISTER_VERB(finalize_verb)
