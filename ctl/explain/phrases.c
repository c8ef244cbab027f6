#include "explain/phrases.h"

#include <inttypes.h>
#include <string.h>

#include "common/quantity.h"
#include "explain/clues.h"
#include "explain/frames.h"

/* Past tense with a duration between `did` and `what`; the participle goes before `what`. */
static const struct {
    const char *did;
    const char *doing;
    const char *what;
} verbs[CAUSES] = {
    [CAUSE_UNKNOWN] = {"waited", "waiting", " for something unknown"},
    [CAUSE_COMPUTE] = {"computed for", "computing", ""},
    [CAUSE_KERNEL] = {"ran for", "running", " in the kernel"},
    [CAUSE_LOCK] = {"waited", "waiting", " for a lock"},
    [CAUSE_SLEEP] = {"slept for", "sleeping", ""},
    [CAUSE_DISK] = {"waited", "waiting", " for the disk"},
    [CAUSE_PEER] = {"waited", "waiting", " on a pipe or socket"},
    [CAUSE_CHILD] = {"waited", "waiting", " for a child process"},
    [CAUSE_DEVICE] = {"waited", "waiting", " for a device"},
    [CAUSE_PAGE_FAULT] = {"spent", "held up", " in page faults"},
    [CAUSE_MEMORY] = {"waited", "waiting", " for the kernel to reclaim memory"},
    [CAUSE_KERNEL_LOCK] = {"waited", "waiting", " for a kernel lock"},
    [CAUSE_PREEMPTED] = {"waited", "waiting", " for a CPU"},
    [CAUSE_THROTTLED] = {"was throttled for", "throttled", " by its cgroup's CPU limit"},
    [CAUSE_STOPPED] = {"was stopped for", "stopped", ""},
    [CAUSE_INTERRUPT] = {"lost", "losing its CPU", " to interrupts"},
    [CAUSE_STEAL] = {"lost", "losing its CPU", " to the hypervisor"},
};

static const char *lock_object(const struct finding *finding, unsigned hints) {
    static const struct {
        const char *functions[5];
        const char *what;
    } kinds[] = {
        {{"take_gil", "PyEval_RestoreThread", "PyEval_AcquireThread"}, " for Python's GIL"},
        {{"ObjectMonitor::"}, " for a Java monitor"},
        {{"pthread_join", "__pthread_clockjoin", "std::thread::join"}, " for a thread to end"},
        {{"pthread_cond_", "__pthread_cond_", "___pthread_cond_"}, " on a condition variable"},
        {{"pthread_rwlock_", "__pthread_rwlock_", "___pthread_rwlock_"}, " for a read-write lock"},
        {{"pthread_barrier_wait", "___pthread_barrier_wait"}, " at a barrier"},
        {{"sem_wait", "__new_sem_wait", "sem_timedwait"}, " for a semaphore"},
    };
    if (g_str_has_prefix(finding->syscall ? finding->syscall : "", "sem"))
        return " for a semaphore";
    if ((hints & HINT_FILE_LOCK) || g_strcmp0(finding->syscall, "flock") == 0 ||
        g_strcmp0(finding->syscall, "fcntl") == 0)
        return " for a file lock";
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (stack_passes_through(finding->stack, kinds[i].functions))
            return kinds[i].what;
    return NULL;
}

static const char *peer_object(const struct finding *finding, unsigned hints) {
    if (stack_passes_through(finding->stack, (const char *const[]){"ProcSleep", NULL}))
        return " for a PostgreSQL lock";
    if (stack_passes_through(finding->stack, (const char *const[]){"pq_getbyte", NULL}))
        return " for its client";
    if (hints & HINT_PIPE)
        return " on a pipe";
    if (hints & HINT_SOCKET)
        return " on a socket";
    const char *syscall = finding->syscall ? finding->syscall : "";
    bool polls = (hints & HINT_POLL) || strstr(syscall, "poll") || strstr(syscall, "select");
    return polls || (hints & HINT_OTHER_PEER) ? " for an event" : NULL;
}

static const char *kernel_lock_object(const struct finding *finding, unsigned hints) {
    if (hints & HINT_RCU)
        return " for an RCU grace period";
    if (finding->kernel_place && (kernel_name_hints(finding->kernel_place->name) & HINT_MEMORY_MAP))
        return " for the process's mmap_lock";
    return NULL;
}

static const char *stop_object(const struct record_wait *wait) {
    if (wait->state == WAIT_STOPPED)
        return " by a signal";
    return wait->state == WAIT_TRACED ? " by a debugger or tracer" : " by the freezer";
}

static const char *object_of(const struct history *history, const struct finding *finding) {
    const struct record *evidence = finding->segment ? finding->segment->evidence : NULL;
    unsigned hints = evidence ? clues_hints(history->clues, evidence) : 0;
    const char *what = NULL;
    if (finding->cause == CAUSE_LOCK)
        what = lock_object(finding, hints);
    else if (finding->cause == CAUSE_PEER)
        what = peer_object(finding, hints);
    else if (finding->cause == CAUSE_KERNEL_LOCK)
        what = kernel_lock_object(finding, hints);
    else if (finding->cause == CAUSE_STOPPED && evidence)
        what = stop_object(segment_wait(finding->segment));
    else if (finding->cause == CAUSE_SLEEP && (hints & HINT_FUTEX))
        what = " until a timed wait ran out";
    return what ? what : verbs[finding->cause].what;
}

void phrase_call(GString *text, const struct finding *finding) {
    enum cause cause = finding->cause;
    const char *driver = finding->kernel_place ? finding->kernel_place->module : "";
    if (cause == CAUSE_DEVICE && *driver)
        g_string_append_printf(text, " (ioctl, driver %s)", driver);
    else if (finding->syscall && cause != CAUSE_LOCK && cause != CAUSE_SLEEP &&
             cause != CAUSE_CHILD)
        g_string_append_printf(text, " (%s)", finding->syscall);
}

void phrase_loss(GString *text, const struct history *history, const struct finding *finding) {
    g_string_append_printf(text, "%s %s", verbs[finding->cause].did,
                           format_duration(finding->ns).text);
    /* A few stray waits beside one long one are not worth the reader's time. */
    bool is_sum = finding->waits > 1 && finding->segment &&
                  interval_ns(finding->segment->when) < finding->ns - finding->ns / 4;
    if (is_sum)
        g_string_append_printf(text, " (%" PRIu64 " waits)", finding->waits);
    g_string_append(text, object_of(history, finding));
    phrase_call(text, finding);
}

void phrase_activity(GString *text, const struct history *history, const struct finding *finding) {
    g_string_append_printf(text, "%s%s", verbs[finding->cause].doing, object_of(history, finding));
    phrase_call(text, finding);
}

void phrase_second_cause(GString *text, const struct finding *finding) {
    if (finding->second_ns > 0)
        g_string_append_printf(text, "; also %s %s%s", verbs[finding->second_cause].did,
                               format_duration(finding->second_ns).text,
                               verbs[finding->second_cause].what);
}

void phrase_thread(GString *text, const struct verdict *verdict, uint32_t tid, const char *name) {
    if (verdict_has_namesake(verdict, tid, name))
        g_string_append_printf(text, "thread %" PRIu32, tid);
    else
        g_string_append_printf(text, "thread %s", name);
}

void phrase_relation(GString *text, const struct verdict *verdict, guint index, bool with_id) {
    static const char *const relations[] = {
        [RELATION_WOKE] = "woken by",          [RELATION_RELEASED] = "released by",
        [RELATION_HOLDS] = "held by",          [RELATION_CHILD] = "child",
        [RELATION_PREEMPTED] = "preempted by", [RELATION_STOPPED] = "sent by",
        [RELATION_RESUMED] = "resumed by",
    };
    const struct link *link = link_at(verdict->chain, index);
    uint32_t waiter = index ? link_at(verdict->chain, index - 1)->pid : verdict->history->slow->pid;
    const char *thread = *link->thread ? link->thread : "an unnamed thread";
    const char *process = history_process_name(verdict->history, link->pid);
    bool names_child = link->relation == RELATION_CHILD && !with_id;
    g_string_append_printf(text, "%s ", names_child ? "namely" : relations[link->relation]);
    if (link->relation == RELATION_WOKE && link->timeline && link->pid != waiter &&
        link->timeline->parent_pid == waiter)
        g_string_append(text, "its child ");

    if (link->is_kernel)
        g_string_append_printf(text, "the kernel thread %s", thread);
    else if (link->pid == waiter && with_id)
        g_string_append_printf(text, "%s (%" PRIu32 ")", thread, link->tid);
    else if (link->pid == waiter)
        phrase_thread(text, verdict, link->tid, thread);
    else if (link->pid == 0)
        g_string_append_printf(text, "%s, outside this PID namespace", thread);
    else if (link->tid == link->pid || !process)
        g_string_append_printf(text, "%s[%" PRIu32 "]", thread, link->pid);
    else
        g_string_append_printf(text, "%s[%" PRIu32 "] thread %s", process, link->pid, thread);
    if (link->rivals > 0)
        g_string_append_printf(text, ", the longest of %u%s", link->rivals + 1,
                               link->relation == RELATION_RELEASED ? " holders in a convoy" : "");
}
