#include "watch/watch.h"

#include <fnmatch.h>
#include <string.h>

#include "common/foreach.h"
#include "common/text.h"

#define LOSSES_REMEMBERED 256

struct loss {
    uint64_t time_ns;
    uint64_t records;
};

struct watch *watch_new(const char *name, const struct watch_options *options, unsigned slot,
                        uint64_t now_ns) {
    struct watch *watch = g_rc_box_new0(struct watch);
    watch->name = g_strdup(name);
    watch->options = watch_options_copy(options);
    watch->bit = UINT64_C(1) << slot;
    watch->started_ns = now_ns;
    watch->awaits_resume = options->start_paused;
    watch->series = series_table_new(watch->options);
    watch->probes = g_ptr_array_new();
    watch->last_problems = g_ptr_array_new_with_free_func(g_free);
    watch->spikes = spikes_new();
    watch->dumps = g_ptr_array_new_with_free_func(g_free);
    watch->losses = g_array_new(FALSE, FALSE, sizeof(struct loss));
    ARRAY_FOREACH (const struct trigger_spec, spec, watch->options->triggers)
        watch->triggers |= 1U << spec->kind;
    return watch;
}

struct watch *watch_ref(struct watch *watch) {
    return g_rc_box_acquire(watch);
}

static void clear_watch(gpointer pointer) {
    struct watch *watch = pointer;
    series_table_free(watch->series);
    spikes_free(watch->spikes);
    g_ptr_array_unref(watch->probes);
    g_ptr_array_unref(watch->dumps);
    g_ptr_array_unref(watch->last_problems);
    g_array_unref(watch->losses);
    watch_options_free(watch->options);
    g_free(watch->refusal);
    g_free(watch->name);
}

void watch_unref(struct watch *watch) {
    if (watch)
        g_rc_box_release_full(watch, clear_watch);
}

bool watch_times(const struct watch *watch, enum trigger_kind kind, const char *name) {
    ARRAY_FOREACH (const struct trigger_spec, spec, watch->options->triggers)
        if (spec->kind == kind && (!spec->subject || fnmatch(spec->subject, name, 0) == 0))
            return true;
    return false;
}

bool watch_chooses(const struct watch *watch, const struct thread *thread) {
    const GPtrArray *globs = watch->options->threads;
    if (globs->len == 0)
        return false;
    char tid[16];
    g_snprintf(tid, sizeof tid, "%u", thread->tid);
    ARRAY_FOREACH (const char, glob, globs)
        if (g_str_equal(glob, tid) || strncmp(glob, thread->name, TASK_NAME_SIZE - 1) == 0)
            return true;
    return text_matches_any(globs, thread->name) || text_matches_any(globs, thread_name(thread));
}

bool watch_covers(const struct watch *watch, const struct process *process,
                  const struct thread *thread, const struct record_span *span) {
    if (watch->is_paused || span->begin_ns < watch->resumed_ns ||
        (watch->ended_ns && span->head.time_ns > watch->ended_ns))
        return false;
    if (watch->options->threads->len > 0 && !(thread->chosen_by & watch->bit))
        return false;
    if (!watch->awaits_resume)
        return true;
    uint64_t resumed_ns = process_marker_facts(process).first_resume_ns;
    return resumed_ns && span->head.time_ns > resumed_ns;
}

void watch_note_loss(struct watch *watch, uint64_t records, uint64_t now_ns) {
    watch->lost_records += records;
    if (watch->losses->len == LOSSES_REMEMBERED)
        g_array_remove_index(watch->losses, 0);
    struct loss loss = {now_ns, records};
    g_array_append_val(watch->losses, loss);
}

uint64_t watch_lost_since(const struct watch *watch, uint64_t time_ns) {
    uint64_t records = 0;
    for (guint i = 0; i < watch->losses->len; i++) {
        const struct loss *loss = &g_array_index(watch->losses, struct loss, i);
        records += loss->time_ns >= time_ns ? loss->records : 0;
    }
    return records;
}

bool watch_has_pending(const struct watch *watch, uint32_t pid) {
    ARRAY_FOREACH (const struct spike, spike, spikes_list(watch->spikes))
        if (spike->is_pending && (!pid || spike->pid == pid))
            return true;
    ARRAY_FOREACH (const struct dump, dump, watch->dumps)
        if (!pid || dump->spike.pid == pid)
            return true;
    return false;
}
