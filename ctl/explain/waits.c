/* The layer of time off the CPU. */
#include "common/clock.h"
#include "explain/clues.h"
#include "explain/frames.h"
#include "explain/layers.h"

/* A thread that runs longer than this between two waits did more than try again. */
#define RETRY_RUNNING_NS (2 * MILLISECOND_NS)
/* A condition variable spreads its waiters over neighbouring futex words. */
#define FUTEX_OBJECT_BYTES 48

static void note_wake(struct segment *segment, const struct record_wake *wake,
                      const struct history *history) {
    unsigned hints = clues_hints(history->clues, &wake->head);
    segment->timed_out = hints & HINT_TIMER;
    if (clues_waker_acted(history->clues, wake))
        segment->wake = wake;

    /* sigsuspend() and its like wait for whatever comes. */
    const char *syscall = clues_syscall(history->clues, segment->evidence);
    bool awaits_signal =
        syscall && (g_str_has_prefix(syscall, "rt_sig") || g_str_equal(syscall, "pause"));
    if (segment->cause == CAUSE_UNKNOWN && awaits_signal && segment->timed_out)
        segment->cause = CAUSE_SLEEP;
    if (segment->cause == CAUSE_UNKNOWN && segment->wake && (hints & HINT_CHILD_EXIT))
        segment->cause = CAUSE_CHILD;
}

static void add_wait(GArray *layer, const struct record_wait *wait, const struct stack *stack,
                     GHashTable *wakes, const struct history *history) {
    uint64_t end_ns = wait->head.time_ns;
    uint64_t wake_ns = wait->wake_ns ? MIN(MAX(wait->wake_ns, wait->off_ns), end_ns) : end_ns;
    if (wait->state == WAIT_RUNNABLE)
        wake_ns = wait->off_ns;

    struct segment segment = {.evidence = &wait->head, .stack = stack};
    if (wait->off_ns < wake_ns) {
        struct segment blocked = segment;
        blocked.when = (struct interval){wait->off_ns, wake_ns};
        blocked.cause = clues_wait_cause(history->clues, wait);
        blocked.state = blocked.cause == CAUSE_STOPPED ? STATE_STOPPED : STATE_BLOCKED;
        const struct record_wake *wake = g_hash_table_lookup(wakes, &wait->wake_ns);
        if (wake)
            note_wake(&blocked, wake, history);
        g_array_append_val(layer, blocked);
    }

    bool throttled = (wait->flags & WAIT_THROTTLED) ||
                     (clues_hints(history->clues, &wait->head) & HINT_THROTTLE);
    segment.when = (struct interval){wake_ns, end_ns};
    segment.state = STATE_RUNNABLE;
    segment.cause = throttled ? CAUSE_THROTTLED : CAUSE_PREEMPTED;
    g_array_append_val(layer, segment);
}

void timeline_add_waits(struct timeline *timeline, const struct history *history) {
    g_autoptr(GHashTable) wakes = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GPtrArray) waits = g_ptr_array_new();
    for (guint i = 0; i < timeline->records->len; i++) {
        struct record *record = timeline->records->pdata[i];
        if (record->type == RECORD_WAKE)
            g_hash_table_insert(wakes, &record->time_ns, record);
        else if (record->type == RECORD_WAIT)
            g_ptr_array_add(waits, record);
    }

    g_autoptr(GArray) layer = segments_new();
    const struct stack *stack = NULL;
    for (guint i = 0; i < waits->len; i++) {
        const struct record_wait *wait = waits->pdata[i];
        const struct record_wait *next = i + 1 < waits->len ? waits->pdata[i + 1] : NULL;
        const struct stack *own = usable_stack(history->snapshot, &wait->head);
        stack = own ? own : stack;
        if (next && (wait->flags & WAIT_ONGOING) && next->off_ns <= wait->off_ns)
            continue; /* the next record repeats it, but may lack the stack */
        add_wait(layer, wait, stack, wakes, history);
        stack = NULL;
    }
    segments_underlay(timeline->segments, layer);
}

static bool waits_in_same_place(const struct segment *a, const struct segment *b) {
    if (a->stack && b->stack)
        return a->stack == b->stack;
    uint64_t first = segment_wait(a)->arguments[0];
    uint64_t second = segment_wait(b)->arguments[0];
    return MAX(first, second) - MIN(first, second) < FUTEX_OBJECT_BYTES;
}

/* These return only with the lock, however often their waits time out. */
static bool is_taking_lock(const struct stack *stack) {
    static const char *const functions[] = {"take_gil",
                                            "PyEval_RestoreThread",
                                            "PyEval_AcquireThread",
                                            "ObjectMonitor::enter",
                                            "ObjectMonitor::EnterI",
                                            NULL};
    return stack_passes_through(stack, functions);
}

/* Whether `next`, which follows a wait that timed out, tries for the same lock again. */
static bool is_retry(const struct segment *timed_out, const struct segment *next,
                     const struct history *history) {
    if (next->cause != CAUSE_LOCK || segment_is_ongoing(next))
        return false;
    if (is_taking_lock(timed_out->stack) && (!next->stack || is_taking_lock(next->stack)))
        return true;
    return clues_is_timed_futex(history->clues, segment_wait(next)) &&
           waits_in_same_place(timed_out, next);
}

/* A wake-up that came as the thread tried again, before it had left the CPU. `*unread` counts the
 * records that are left; calls go back in time. */
static const struct record_wake *wake_on_cpu(const struct timeline *timeline, guint *unread,
                                             struct interval retry, const struct history *history) {
    const struct record_wake *found = NULL;
    for (; *unread > 0; (*unread)--) {
        const struct record_wake *wake = timeline->records->pdata[*unread - 1];
        if (wake->head.time_ns <= retry.begin_ns)
            break;
        if (wake->head.type == RECORD_WAKE && wake->head.time_ns <= retry.end_ns &&
            clues_waker_acted(history->clues, wake))
            found = wake;
    }
    return found;
}

void timeline_judge_timed_waits(struct timeline *timeline, const struct history *history) {
    const struct segment *next = NULL;
    uint64_t running_ns = 0;
    guint unread = timeline->records->len;
    for (guint i = timeline->segments->len; i-- > 0;) {
        struct segment *segment = segment_at(timeline->segments, i);
        if (segment->state == STATE_RUNNING)
            running_ns += interval_ns(segment->when);
        if (segment->state != STATE_BLOCKED)
            continue;

        if (segment->cause == CAUSE_LOCK && segment->timed_out) {
            if (next && running_ns <= RETRY_RUNNING_NS && is_retry(segment, next, history))
                segment->wake = next->wake;
            else if (!is_taking_lock(segment->stack))
                segment->cause = CAUSE_SLEEP;
        }
        if (segment->cause == CAUSE_LOCK && segment->timed_out && !segment->wake) {
            struct interval retry = {segment->when.end_ns, segment->when.end_ns + RETRY_RUNNING_NS};
            retry.end_ns = next ? MIN(retry.end_ns, next->when.begin_ns) : retry.end_ns;
            segment->wake = wake_on_cpu(timeline, &unread, retry, history);
        }
        next = segment;
        running_ns = 0;
    }
}
