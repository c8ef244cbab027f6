#include "export/threads.h"

#include <inttypes.h>
#include <string.h>

#include "common/foreach.h"
#include "common/text.h"

static void add_once(GPtrArray *threads, GHashTable *added, const struct timeline *thread) {
    if (thread && g_hash_table_add(added, (gpointer)thread))
        g_ptr_array_add(threads, (gpointer)thread);
}

GPtrArray *threads_within(const struct verdict *verdict, enum reach reach) {
    GPtrArray *threads = g_ptr_array_new();
    g_autoptr(GHashTable) added = g_hash_table_new(NULL, NULL);
    if (verdict->snapshot->info->trigger != TRIGGER_DUMP || verdict->deadlock_tid)
        add_once(threads, added, verdict->history->slow);
    for (guint i = 0; i < verdict->chain->len; i++)
        add_once(threads, added, link_at(verdict->chain, i)->timeline);

    AUTO(roster) roster = reach >= REACH_ACTIVE ? roster_new(verdict) : NULL;
    for (guint i = 0; roster && i < roster->active->len; i++)
        add_once(threads, added, g_array_index(roster->active, struct activity, i).thread);
    for (guint i = 0; reach == REACH_IDLE && i < verdict->history->timelines->len; i++)
        add_once(threads, added, timeline_at(verdict->history, i));
    return threads;
}

char *thread_label(const struct timeline *thread) {
    return *thread->name ? text_printable(thread->name) : g_strdup_printf("%" PRIu32, thread->tid);
}

char *state_label(enum thread_state state, enum cause cause) {
    if (cause == CAUSE_UNKNOWN || cause == CAUSE_COMPUTE || cause == CAUSE_STOPPED)
        return g_strdup(thread_state_name(state));
    return g_strconcat(thread_state_name(state), ": ", cause_name(cause), NULL);
}

static int outermost_first(gconstpointer a, gconstpointer b) {
    const struct record_span *first = *(const struct record_span *const *)a;
    const struct record_span *second = *(const struct record_span *const *)b;
    if (first->begin_ns != second->begin_ns)
        return first->begin_ns < second->begin_ns ? -1 : 1;
    if (first->trigger != second->trigger)
        return first->trigger - second->trigger;
    if (first->depth != second->depth)
        return first->depth - second->depth;
    return (first->head.time_ns < second->head.time_ns) -
           (first->head.time_ns > second->head.time_ns);
}

static bool repeats(const struct record_span *span, const struct record_span *longer) {
    return (span->flags & SPAN_OPEN) && span->begin_ns == longer->begin_ns &&
           span->trigger == longer->trigger && span->depth == longer->depth &&
           strcmp(span->name, longer->name) == 0;
}

GPtrArray *thread_spans(const struct timeline *thread) {
    g_autoptr(GPtrArray) all = g_ptr_array_copy(thread->spans, NULL, NULL);
    g_ptr_array_sort(all, outermost_first);
    GPtrArray *spans = g_ptr_array_new();
    ARRAY_FOREACH (struct record_span, span, all)
        if (spans->len == 0 || !repeats(span, spans->pdata[spans->len - 1]))
            g_ptr_array_add(spans, span);
    return spans;
}

GPtrArray *thread_wakes(const struct timeline *thread) {
    GPtrArray *wakes = g_ptr_array_new();
    for (guint i = 0; i < thread->segments->len; i++) {
        const struct record_wake *wake = segment_at(thread->segments, i)->wake;
        if (wake && (wakes->len == 0 || wakes->pdata[wakes->len - 1] != wake))
            g_ptr_array_add(wakes, (gpointer)wake);
    }
    return wakes;
}

static void add_weight(GPtrArray *weights, GHashTable *by_key, struct weight added) {
    gpointer key =
        GSIZE_TO_POINTER(((gsize)added.node * THREAD_STATES + added.state) * CAUSES + added.cause);
    struct weight *weight = g_hash_table_lookup(by_key, key);
    if (weight) {
        weight->ns += added.ns;
    } else {
        weight = g_memdup2(&added, sizeof added);
        g_hash_table_insert(by_key, key, weight);
        g_ptr_array_add(weights, weight);
    }
}

GPtrArray *thread_weights(const struct timeline *thread, struct interval when,
                          struct call_tree *tree) {
    GPtrArray *weights = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
    uint64_t unknown_ns = interval_ns(when);
    for (guint i = timeline_seek(thread, when.begin_ns); i < thread->segments->len; i++) {
        const struct segment *segment = segment_at(thread->segments, i);
        uint64_t ns = interval_ns(interval_common(segment->when, when));
        if (ns == 0)
            break;
        guint node = call_tree_add_segment(tree, segment);
        add_weight(weights, by_key, (struct weight){node, segment->state, segment->cause, ns});
        unknown_ns -= ns;
    }
    if (unknown_ns > 0)
        add_weight(weights, by_key, (struct weight){.node = CALL_ROOT, .ns = unknown_ns});
    return weights;
}
