#include "render/conclude.h"

#include <errno.h>

#include "contract/snapshot.h"
#include "explain/frames.h"
#include "finalize/finalize.h"
#include "render/verdict_json.h"
#include "snapshot/store.h"
#include "snapshot/summary.h"

#define PLACE_BYTES_MAX 256

bool conclude_snapshot(struct snapshot *snapshot, json_object **ret_verdict, GError **error) {
    AUTO(verdict) verdict = verdict_new(snapshot);
    bool has_place = snapshot->info->trigger != TRIGGER_DUMP || verdict->deadlock_tid;
    const struct frame *frame = has_place ? finding_place(&verdict->finding) : NULL;
    g_autofree char *label = frame ? frame_label(frame) : g_strdup("");
    g_autofree char *place = g_strndup(label, PLACE_BYTES_MAX);

    struct summary summary = summary_of_window(snapshot->info);
    summary.state = SUMMARY_FINALIZED;
    summary.cause = cause_name(verdict->finding.cause);
    summary.text = verdict->summary;
    summary.place = place;
    summary.signature = verdict->signature;
    if (!snapshot->read_only && !summary_publish(&summary, snapshot, error))
        return false;
    if (ret_verdict)
        *ret_verdict = verdict_to_json(verdict);
    return true;
}

static bool has_corrupt_stack_bytes(const struct snapshot *snapshot) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) part = snapshot_read_part(snapshot, PART_STACKS, &error);
    return !part && error->code != EACCES;
}

/* Scheduler events and kernel stacks still give a verdict to a reader who cannot unwind. */
static bool finalize_for_reading(struct snapshot *snapshot, GError **error) {
    g_autoptr(GError) cause = NULL;
    if (finalize_snapshot(snapshot, NULL, &cause)) {
        conclude_snapshot(snapshot, NULL, NULL);
        return true;
    }
    if (has_corrupt_stack_bytes(snapshot)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    stack_table_free(snapshot->stacks);
    snapshot->stacks = stack_table_new();
    g_ptr_array_add(snapshot->stacks->warnings,
                    g_strdup_printf("There are no user stacks yet: %s.", cause->message));
    return true;
}

/* Its finalizer may have been interrupted at the last step. */
static void restore_summary(struct snapshot *snapshot) {
    g_autofree struct summary *summary =
        snapshot->read_only ? NULL : summary_read(snapshot->store, snapshot->info->id);
    if (summary && summary->state == SUMMARY_PENDING)
        conclude_snapshot(snapshot, NULL, NULL);
}

struct snapshot *open_concluded_snapshot(const char *store, const char *id, GError **error) {
    AUTO(snapshot) snapshot = store_open_snapshot(store, id, error);
    if (!snapshot)
        return NULL;

    g_autoptr(GError) cause = NULL;
    if (stacks_load(snapshot, &cause)) {
        restore_summary(snapshot);
    } else if (cause->code != ENOENT) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    } else if (!finalize_for_reading(snapshot, error)) {
        return NULL;
    }
    return g_steal_pointer(&snapshot);
}
