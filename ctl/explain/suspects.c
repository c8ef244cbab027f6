#include "explain/suspects.h"

#include <sys/wait.h>

#include "common/clock.h"
#include "explain/clues.h"
#include "explain/frames.h"

struct task_ref task_of_timeline(const struct timeline *timeline) {
    return (struct task_ref){timeline->pid, timeline->tid, TASK_IS_WATCHED | TASK_IS_KNOWN, "", ""};
}

/* The search for the suspects of one thread, at one part of one of its segments. */
struct inquiry {
    const struct witnesses *witnesses;
    const struct timeline *thread;
    const struct finding *finding;
    const struct segment *segment;
    GHashTable *by_tid;
    GPtrArray *suspects;
};

static void suspect_free(gpointer data) {
    struct suspect *suspect = data;
    g_array_unref(suspect->intervals);
    g_free(suspect);
}

static void accuse(struct inquiry *inquiry, const struct task_ref *task, enum relation relation,
                   const struct record *act, struct interval when) {
    uint64_t ns = interval_ns(when);
    if (ns == 0 || !(task->flags & TASK_IS_KNOWN) || (task->flags & TASK_IS_IDLE))
        return;
    struct suspect *suspect = g_hash_table_lookup(inquiry->by_tid, GUINT_TO_POINTER(task->tid));
    if (!suspect) {
        suspect = g_new0(struct suspect, 1);
        suspect->intervals = g_array_new(FALSE, FALSE, sizeof(struct interval));
        g_hash_table_insert(inquiry->by_tid, GUINT_TO_POINTER(task->tid), suspect);
        g_ptr_array_add(inquiry->suspects, suspect);
    }
    if (ns > suspect->act_ns) {
        suspect->task = *task;
        suspect->relation = relation;
        suspect->act = act;
        suspect->act_ns = ns;
    }
    suspect->ns += ns;
    suspect->handovers += inquiry->segment->timed_out;
    if (inquiry->segment->stack == inquiry->finding->stack &&
        !cause_is_external(inquiry->finding->cause))
        suspect->in_place_ns += ns;
    g_array_append_val(suspect->intervals, when);
}

static void accuse_waker(struct inquiry *inquiry, enum relation relation, struct interval when) {
    const struct record_wake *wake = inquiry->segment->wake;
    /* A kernel thread that completes I/O is the messenger. One that drops a lock held it. */
    if (wake &&
        (!(wake->waker.flags & TASK_IS_KERNEL) || inquiry->segment->cause == CAUSE_KERNEL_LOCK))
        accuse(inquiry, &wake->waker, relation, &wake->head, when);
}

static void accuse_thread(struct inquiry *inquiry, const struct timeline *thread,
                          enum relation relation, struct interval when) {
    struct task_ref task = task_of_timeline(thread);
    accuse(inquiry, &task, relation, NULL, when);
}

/* Only the holder of a mutex wakes its waiters, so each wake-up on it ends one holder's turn. That
 * finds the long holder even when the lock passed through other hands on its way here. */
static void examine_mutex(struct inquiry *inquiry, struct interval when) {
    const struct segment *segment = inquiry->segment;
    struct event from = {inquiry->thread->pid, segment_wait(segment)->arguments[0], when.begin_ns,
                         NULL};
    const struct event *releases = NULL;
    guint count = events_find(inquiry->witnesses->releases, from, segment->when.end_ns, &releases);
    for (guint i = 0; i < count && interval_ns(when) > 0; i++) {
        const struct record_wake *wake = (const struct record_wake *)releases[i].record;
        struct interval turn = {when.begin_ns, MIN(when.end_ns, releases[i].time_ns)};
        accuse(inquiry, &wake->waker, RELATION_RELEASED, &wake->head, turn);
        when.begin_ns = turn.end_ns;
    }

    const struct timeline *owner = witnesses_lock_owner(inquiry->witnesses, segment);
    if (segment->wake)
        accuse_waker(inquiry, RELATION_RELEASED, when);
    else if (owner && (count == 0 || segment_is_ongoing(segment)))
        accuse_thread(inquiry, owner, RELATION_HOLDS, when);
}

static bool waits_for_mutex(const struct inquiry *inquiry) {
    static const char *const functions[] = {"pthread_mutex_lock", "__pthread_mutex_lock",
                                            "___pthread_mutex_lock", "__GI___pthread_mutex_lock",
                                            NULL};
    return witnesses_lock_owner(inquiry->witnesses, inquiry->segment) ||
           stack_passes_through(inquiry->segment->stack, functions);
}

/* The child that the call's arguments name, or NULL. */
static const struct timeline *awaited_child(const struct inquiry *inquiry) {
    const struct record_wait *wait = segment_wait(inquiry->segment);
    const char *syscall = clues_syscall(inquiry->witnesses->history->clues, &wait->head);
    int32_t inner_pid = 0;
    if (g_strcmp0(syscall, "wait4") == 0)
        inner_pid = (int32_t)wait->arguments[0];
    else if (g_strcmp0(syscall, "waitid") == 0 && wait->arguments[0] == P_PID)
        inner_pid = (int32_t)wait->arguments[1];
    return inner_pid > 0 ? witnesses_thread_by_inner_id(inquiry->witnesses, (uint32_t)inner_pid, 0)
                         : NULL;
}

static void examine_child(struct inquiry *inquiry, struct interval when) {
    const struct timeline *child = awaited_child(inquiry);
    const struct record_wake *wake = inquiry->segment->wake;
    if (child && (!wake || wake->waker.tid != child->tid))
        accuse_thread(inquiry, child, RELATION_CHILD, when);
    else if (wake && wake->waker.pid != inquiry->thread->pid)
        accuse_waker(inquiry, RELATION_CHILD, when);
}

static void examine_stop(struct inquiry *inquiry, struct interval when) {
    /* A thread may take a while to notice the signal, but an old one was for an earlier stop. */
    uint64_t stopped_ns = inquiry->segment->when.begin_ns;
    struct event from = {inquiry->thread->pid, 0, minus_or_zero(stopped_ns, SECOND_NS), NULL};
    const struct event *signals = NULL;
    guint count = events_find(inquiry->witnesses->signals, from, stopped_ns, &signals);
    if (count > 0 && segment_wait(inquiry->segment)->state == WAIT_STOPPED) {
        const struct record *last = signals[count - 1].record;
        accuse(inquiry, &((const struct record_signal *)last)->sender, RELATION_STOPPED, last,
               when);
    } else {
        accuse_waker(inquiry, RELATION_RESUMED, when);
    }
}

/* Each tick on the CPU that the thread got in the end stands for the time since the last. */
static void examine_run_queue(struct inquiry *inquiry, struct interval when) {
    const struct record_wait *wait = segment_wait(inquiry->segment);
    if (wait->flags & WAIT_POLLED)
        return;
    const struct event *ticks = NULL;
    struct event from = {wait->head.cpu, 0, when.begin_ns, NULL};
    guint count = events_find(inquiry->witnesses->ticks, from, when.end_ns, &ticks);
    for (guint i = 0; i < count; i++) {
        const struct record *tick = ticks[i].record;
        const struct record_occupant *occupant = (const struct record_occupant *)tick;
        uint64_t period_ns = tick->type == RECORD_OCCUPANT
                                 ? occupant->period_ns
                                 : ((const struct record_sample *)tick)->period_ns;
        struct interval turn = {MAX(when.begin_ns, minus_or_zero(tick->time_ns, 2 * period_ns)),
                                tick->time_ns};
        if (tick->type == RECORD_OCCUPANT)
            accuse(inquiry, &occupant->task, RELATION_PREEMPTED, NULL, turn);
        else if (tick->tid != inquiry->thread->tid)
            accuse_thread(inquiry, history_thread(inquiry->witnesses->history, tick->tid),
                          RELATION_PREEMPTED, turn);
        when.begin_ns = tick->time_ns;
    }
    accuse(inquiry, &wait->predecessor, RELATION_PREEMPTED, NULL, when);
}

static unsigned hints_of(const struct inquiry *inquiry, const struct record *record) {
    return clues_hints(inquiry->witnesses->history->clues, record);
}

static void examine(struct inquiry *inquiry, struct interval when) {
    switch (inquiry->segment->cause) {
    case CAUSE_LOCK:
        if (waits_for_mutex(inquiry))
            examine_mutex(inquiry, when);
        else
            accuse_waker(inquiry, RELATION_WOKE, when);
        break;
    case CAUSE_CHILD:
        examine_child(inquiry, when);
        break;
    case CAUSE_STOPPED:
        examine_stop(inquiry, when);
        break;
    case CAUSE_PREEMPTED:
        examine_run_queue(inquiry, when);
        break;
    case CAUSE_KERNEL_LOCK:
        if (!(hints_of(inquiry, inquiry->segment->evidence) & HINT_RCU))
            accuse_waker(inquiry, RELATION_WOKE, when);
        break;
    case CAUSE_PEER:
    case CAUSE_PAGE_FAULT:
    case CAUSE_UNKNOWN:
        accuse_waker(inquiry, RELATION_WOKE, when);
        break;
    case CAUSE_DISK:
        /* Any task may reap a completion for another. Only a FUSE server did the work. */
        if (inquiry->segment->wake &&
            (hints_of(inquiry, &inquiry->segment->wake->head) & HINT_OTHER_PEER))
            accuse_waker(inquiry, RELATION_WOKE, when);
        break;
    default:
        break;
    }
}

static int by_likelihood(gconstpointer a, gconstpointer b) {
    const struct suspect *first = *(const struct suspect *const *)a;
    const struct suspect *second = *(const struct suspect *const *)b;
    if (first->in_place_ns != second->in_place_ns)
        return first->in_place_ns > second->in_place_ns ? -1 : 1;
    return (first->ns < second->ns) - (first->ns > second->ns);
}

GPtrArray *suspects_find(const struct witnesses *witnesses, const struct timeline *thread,
                         const GArray *intervals, const struct finding *finding) {
    g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);
    struct inquiry inquiry = {witnesses, thread, finding,
                              NULL,      by_tid, g_ptr_array_new_with_free_func(suspect_free)};
    for (guint i = 0; i < intervals->len; i++) {
        struct interval when = g_array_index(intervals, struct interval, i);
        for (guint k = timeline_seek(thread, when.begin_ns); k < thread->segments->len; k++) {
            inquiry.segment = segment_at(thread->segments, k);
            struct interval part = interval_common(inquiry.segment->when, when);
            if (interval_ns(part) == 0)
                break;
            if (inquiry.segment->cause == finding->cause && segment_wait(inquiry.segment))
                examine(&inquiry, part);
        }
    }
    g_ptr_array_sort(inquiry.suspects, by_likelihood);
    return inquiry.suspects;
}
