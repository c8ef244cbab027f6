#include "explain/witnesses.h"

#include <linux/futex.h>

static int by_place_and_time(gconstpointer a, gconstpointer b) {
    const struct event *first = a;
    const struct event *second = b;
    if (first->scope != second->scope)
        return first->scope < second->scope ? -1 : 1;
    if (first->address != second->address)
        return first->address < second->address ? -1 : 1;
    return (first->time_ns > second->time_ns) - (first->time_ns < second->time_ns);
}

static void add_event(GArray *events, struct event event) {
    g_array_append_val(events, event);
}

/* The index of the first event that is not before `key`. */
static guint seek_event(const GArray *events, struct event key) {
    guint low = 0;
    guint high = events->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (by_place_and_time(&g_array_index(events, struct event, middle), &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

guint events_find(const GArray *events, struct event from, uint64_t until_ns,
                  const struct event **ret_first) {
    guint begin = seek_event(events, from);
    from.time_ns = MIN(until_ns, UINT64_MAX - 1) + 1;
    guint end = seek_event(events, from);
    *ret_first = end > begin ? &g_array_index(events, struct event, begin) : NULL;
    return end > begin ? end - begin : 0;
}

static void index_record(struct witnesses *witnesses, const struct record *record) {
    bool is_tick = record->type == RECORD_OCCUPANT ||
                   (record->type == RECORD_SAMPLE &&
                    ((const struct record_sample *)record)->period_ns > 0 && record->tid != 0);
    if (is_tick)
        add_event(witnesses->ticks, (struct event){record->cpu, 0, record->time_ns, record});
    if (record->type == RECORD_SIGNAL)
        add_event(witnesses->signals, (struct event){record->pid, 0, record->time_ns, record});
}

static void index_timeline(struct witnesses *witnesses, const struct timeline *timeline) {
    if (timeline->records->len > 0)
        add_event(witnesses->inner_ids, (struct event){timeline->inner_tid, 0, timeline->pid,
                                                       timeline->records->pdata[0]});
    for (guint i = 0; i < timeline->segments->len; i++) {
        const struct segment *segment = segment_at(timeline->segments, i);
        if (segment->cause == CAUSE_LOCK && segment->wake && !segment->timed_out)
            add_event(witnesses->releases,
                      (struct event){timeline->pid, segment_wait(segment)->arguments[0],
                                     segment->wake->head.time_ns, &segment->wake->head});
    }
}

struct witnesses *witnesses_new(const struct history *history) {
    struct witnesses *witnesses = g_new0(struct witnesses, 1);
    witnesses->history = history;
    GArray **lists[] = {&witnesses->ticks, &witnesses->releases, &witnesses->signals,
                        &witnesses->inner_ids};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        *lists[i] = g_array_new(FALSE, FALSE, sizeof(struct event));
    for (guint i = 0; i < history->snapshot->records->len; i++)
        index_record(witnesses, history->snapshot->records->pdata[i]);
    for (guint i = 0; i < history->timelines->len; i++)
        index_timeline(witnesses, timeline_at(history, i));
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_array_sort(*lists[i], by_place_and_time);
    return witnesses;
}

void witnesses_free(struct witnesses *witnesses) {
    g_array_unref(witnesses->ticks);
    g_array_unref(witnesses->releases);
    g_array_unref(witnesses->signals);
    g_array_unref(witnesses->inner_ids);
    g_free(witnesses);
}

const struct timeline *witnesses_thread_by_inner_id(const struct witnesses *witnesses,
                                                    uint32_t inner_tid, uint32_t pid) {
    const struct event *found = NULL;
    guint count = events_find(witnesses->inner_ids, (struct event){inner_tid, 0, pid, NULL},
                              pid ? pid : UINT64_MAX, &found);
    return count == 1 ? history_thread(witnesses->history, found->record->tid) : NULL;
}

const struct timeline *witnesses_lock_owner(const struct witnesses *witnesses,
                                            const struct segment *segment) {
    const struct record_wait *wait = segment_wait(segment);
    if (!wait || segment->cause != CAUSE_LOCK || wait->lock_owner == 0)
        return NULL;
    bool is_private = wait->arguments[1] & FUTEX_PRIVATE_FLAG;
    return witnesses_thread_by_inner_id(witnesses, wait->lock_owner,
                                        is_private ? wait->head.pid : 0);
}
