#include "explain/history.h"

#include <string.h>

#include "explain/clues.h"
#include "explain/layers.h"

/* A thread is idle if it works for less than this part of the window. */
#define IDLE_FRACTION 50

static void timeline_free(gpointer data) {
    struct timeline *timeline = data;
    g_array_unref(timeline->segments);
    g_ptr_array_unref(timeline->spans);
    g_ptr_array_unref(timeline->records);
    g_free(timeline);
}

static struct timeline *timeline_for(struct history *history, uint32_t pid, uint32_t tid) {
    struct timeline *timeline = g_hash_table_lookup(history->by_tid, GUINT_TO_POINTER(tid));
    if (timeline)
        return timeline;
    timeline = g_new(struct timeline, 1);
    *timeline = (struct timeline){.pid = pid,
                                  .tid = tid,
                                  .inner_tid = tid,
                                  .name = "",
                                  .segments = segments_new(),
                                  .spans = g_ptr_array_new(),
                                  .records = g_ptr_array_new()};
    g_ptr_array_add(history->timelines, timeline);
    g_hash_table_insert(history->by_tid, GUINT_TO_POINTER(tid), timeline);
    return timeline;
}

static bool tells_of_its_thread(const struct record *record) {
    return record->tid != 0 && record->type != RECORD_MAPPING && record->type != RECORD_JIT &&
           record->type != RECORD_OCCUPANT && record->type != RECORD_SIGNAL;
}

static void file_record(struct history *history, const struct record *record) {
    struct timeline *timeline = timeline_for(history, record->pid, record->tid);
    g_ptr_array_add(timeline->records, (gpointer)record);
    if (record->type == RECORD_SPAN)
        g_ptr_array_add(timeline->spans, (gpointer)record);
    if (record->type == RECORD_THREAD) {
        const struct record_thread *thread = (const struct record_thread *)record;
        timeline->name = thread->name;
        timeline->inner_tid = thread->inner_tid ? thread->inner_tid : record->tid;
        timeline->parent_pid = thread->parent_pid;
        timeline->in_focus |= (thread->flags & THREAD_IN_FOCUS) != 0;
    }
}

/* Waker's tid -> GPtrArray of WAKE records. Each proves that its waker was on a CPU. */
static GHashTable *wakes_by_waker(const struct snapshot *snapshot) {
    GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < snapshot->records->len; i++) {
        struct record_wake *wake = snapshot->records->pdata[i];
        if (wake->head.type != RECORD_WAKE || !(wake->waker.flags & TASK_IS_WATCHED))
            continue;
        gpointer tid = GUINT_TO_POINTER(wake->waker.tid);
        if (!g_hash_table_contains(table, tid))
            g_hash_table_insert(table, tid, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(table, tid), wake);
    }
    return table;
}

static bool awaits_work(const struct segment *segment) {
    const struct record_wait *wait = segment_wait(segment);
    if (segment->state == STATE_RUNNABLE)
        return wait && wait->state == WAIT_SLEEPING; /* queued after waking, like any thread */
    return segment->state == STATE_BLOCKED &&
           (!wait || (wait->state == WAIT_SLEEPING && wait->lock_owner == 0));
}

static bool is_idle(const struct timeline *timeline, const struct window_info *info) {
    struct interval window = {info->window_begin_ns, info->window_end_ns};
    uint64_t busy_ns = 0;
    for (guint i = 0; i < timeline->segments->len; i++) {
        const struct segment *segment = segment_at(timeline->segments, i);
        if (!awaits_work(segment))
            busy_ns += interval_ns(interval_common(segment->when, window));
    }
    return timeline->spans->len == 0 && busy_ns <= interval_ns(window) / IDLE_FRACTION;
}

static int by_ids(gconstpointer a, gconstpointer b) {
    const struct timeline *first = *(const struct timeline *const *)a;
    const struct timeline *second = *(const struct timeline *const *)b;
    if (first->pid != second->pid)
        return first->pid < second->pid ? -1 : 1;
    return (first->tid > second->tid) - (first->tid < second->tid);
}

struct history *history_new(const struct snapshot *snapshot) {
    const struct window_info *info = snapshot->info;
    struct history *history = g_new0(struct history, 1);
    history->snapshot = snapshot;
    history->timelines = g_ptr_array_new_with_free_func(timeline_free);
    history->by_tid = g_hash_table_new(NULL, NULL);
    history->clues = clues_new(snapshot);
    for (guint i = 0; i < snapshot->records->len; i++)
        if (tells_of_its_thread(snapshot->records->pdata[i]))
            file_record(history, snapshot->records->pdata[i]);

    uint32_t slow_tid = (uint32_t)(info->tid ? info->tid : info->pid);
    struct timeline *slow = timeline_for(history, (uint32_t)info->pid, slow_tid);
    if (*info->thread)
        slow->name = info->thread;
    history->slow = slow;
    g_ptr_array_sort(history->timelines, by_ids);

    g_autoptr(GHashTable) wakes = wakes_by_waker(snapshot);
    for (guint i = 0; i < history->timelines->len; i++) {
        struct timeline *timeline = timeline_at(history, i);
        timeline_add_waits(timeline, history);
        timeline_add_steal(timeline);
        timeline_add_runs(timeline, g_hash_table_lookup(wakes, GUINT_TO_POINTER(timeline->tid)));
        timeline_add_tallies(timeline, info);
        timeline_apply_samples(timeline, history);
        timeline_judge_timed_waits(timeline, history);
        timeline->idle = is_idle(timeline, info);
    }
    if (info->trigger != TRIGGER_DUMP)
        slow->idle = false;
    return history;
}

void history_free(struct history *history) {
    if (!history)
        return;
    clues_free(history->clues);
    g_hash_table_unref(history->by_tid);
    g_ptr_array_unref(history->timelines);
    g_free(history);
}

const struct timeline *history_thread(const struct history *history, uint32_t tid) {
    return g_hash_table_lookup(history->by_tid, GUINT_TO_POINTER(tid));
}

const char *history_process_name(const struct history *history, uint32_t pid) {
    if (pid == history->snapshot->info->pid)
        return history->snapshot->info->process;
    const struct timeline *leader = history_thread(history, pid);
    return leader && *leader->name ? leader->name : NULL;
}

guint timeline_seek(const struct timeline *timeline, uint64_t time_ns) {
    guint low = 0;
    guint high = timeline->segments->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (segment_at(timeline->segments, middle)->when.end_ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool span_is_of_series(const struct record_span *span, const struct window_info *info) {
    bool is_nameless = !*span->name && g_str_equal(info->name, trigger_kind_name(info->trigger));
    return span->trigger == info->trigger && (is_nameless || g_str_equal(span->name, info->name));
}
