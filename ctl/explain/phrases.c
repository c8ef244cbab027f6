#include "explain/phrases.h"

#include <inttypes.h>
#include <string.h>

#include "common/quantity.h"
#include "common/text.h"
#include "explain/clues.h"
#include "explain/frames.h"

#define NAME_CHARACTERS_MAX 80
/* A longer chain is told by its first link and its last. */
#define LINKS_TOLD_MAX 3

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

/* The system call, where the cause alone does not imply it. */
static void add_call(GString *text, const struct finding *finding) {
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
    add_call(text, finding);
}

void phrase_activity(GString *text, const struct history *history, const struct finding *finding) {
    g_string_append_printf(text, "%s%s", verbs[finding->cause].doing, object_of(history, finding));
    add_call(text, finding);
}

void phrase_second_cause(GString *text, const struct finding *finding) {
    if (finding->second_ns > 0)
        g_string_append_printf(text, "; also %s %s%s", verbs[finding->second_cause].did,
                               format_duration(finding->second_ns).text,
                               verbs[finding->second_cause].what);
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
        g_string_append_printf(text, "thread %s", thread);
    else if (link->pid == 0)
        g_string_append_printf(text, "%s, outside this PID namespace", thread);
    else if (link->tid == link->pid || !process)
        g_string_append_printf(text, "%s[%" PRIu32 "]", thread, link->pid);
    else
        g_string_append_printf(text, "%s[%" PRIu32 "] thread %s", process, link->pid, thread);
    if (link->rivals > 0)
        g_string_append_printf(text, " (the longest of %u)", link->rivals + 1);
}

const struct frame *finding_place(const struct finding *finding) {
    const struct stack *stack = finding->stack;
    if (!stack)
        return NULL;
    size_t depth = finding->common_depth;
    struct stack common = {stack->frames + (stack->depth - depth), depth, stack->end};
    const struct frame *place = depth > 0 ? common.frames[stack_place(&common)] : NULL;
    bool says_something =
        place && !frame_is_runtime(place) && g_strcmp0(place->function, "_start") != 0;
    return says_something ? place : stack->frames[stack_place(stack)];
}

static void add_frame(GString *text, const struct frame *frame, bool with_module) {
    g_autofree char *raw = frame_label(frame);
    g_autofree char *label = g_utf8_make_valid(raw, -1);
    if (g_utf8_strlen(label, -1) > NAME_CHARACTERS_MAX)
        g_string_append_printf(text, "%.*s...",
                               (int)(g_utf8_offset_to_pointer(label, NAME_CHARACTERS_MAX) - label),
                               label);
    else
        g_string_append(text, label);

    if (frame->file && frame->line && with_module)
        g_string_append_printf(text, " (%s:%" PRIu32 ", %s)", path_tail(frame->file), frame->line,
                               path_tail(frame->module));
    else if (frame->file && frame->line)
        g_string_append_printf(text, " (%s:%" PRIu32 ")", path_tail(frame->file), frame->line);
    else if (frame->function && frame->module && frame->module[0] != '[')
        g_string_append_printf(text, " (%s)", path_tail(frame->module));
}

static void add_place(GString *text, const struct finding *finding, const char *preposition) {
    const struct frame *place = finding_place(finding);
    if (!place || cause_is_external(finding->cause))
        return;
    g_string_append(text, preposition);
    add_frame(text, place, finding->cause == CAUSE_DEVICE);
}

/* In a managed language, the program's own function rather than the engine's or its library's. */
static const struct frame *script_frame(const struct stack *stack) {
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        if (frame->function && g_strcmp0(frame->module, "[jit]") == 0 &&
            !strstr(frame->function, " node:"))
            return frame;
    }
    return NULL;
}

/* The place is often a function that many callers share. */
static void add_caller(GString *text, const struct finding *finding) {
    const struct frame *place = cause_is_external(finding->cause) ? NULL : finding_place(finding);
    for (size_t i = 0; place && i + 1 < finding->stack->depth; i++) {
        if (finding->stack->frames[i] != place)
            continue;
        struct stack callers = {finding->stack->frames + i + 1, finding->stack->depth - i - 1,
                                STACK_COMPLETE};
        const struct frame *script = script_frame(&callers);
        const struct frame *caller = script ? script : callers.frames[stack_place(&callers)];
        if (caller->function && !frame_is_helper(caller) && !frame_is_entry(caller) &&
            g_strcmp0(caller->function, place->function) != 0) {
            g_string_append(text, script ? ", under " : ", called from ");
            add_frame(text, caller, false);
        }
        return;
    }
}

static void add_link(GString *text, const struct verdict *verdict, guint index) {
    const struct link *link = link_at(verdict->chain, index);
    const struct finding *finding = &link->finding;
    g_string_append(text, ", ");
    phrase_relation(text, verdict, index, false);
    bool stack_is_of_act = finding->evidence && finding->evidence == link->act;
    if (finding->state == STATE_UNKNOWN) {
        add_place(text, finding, " from ");
    } else if (link->relation != RELATION_PREEMPTED || finding->stack) {
        g_string_append(text, verdict->snapshot->info->ongoing ? ", which is " : ", which was ");
        phrase_activity(text, verdict->history, finding);
        add_place(text, finding, stack_is_of_act ? " before it reached " : " in ");
    }
}

static void add_chain(GString *text, const struct verdict *verdict) {
    guint count = verdict->chain->len;
    for (guint i = 0; i < count; i++) {
        if (count <= LINKS_TOLD_MAX || i == 0 || i == count - 1)
            add_link(text, verdict, i);
        else if (i == 1)
            g_string_append_printf(text, ", and so on through %u more threads", count - 2);
    }
    if (verdict->deadlock_tid) {
        const struct timeline *holder = history_thread(verdict->history, verdict->deadlock_tid);
        g_string_append_printf(text, ", held by thread %s%s", holder->name, count ? "" : " itself");
    }
}

static void add_why_unknown(GString *text, const struct verdict *verdict) {
    const struct finding *finding = &verdict->finding;
    const struct window_info *info = verdict->snapshot->info;
    struct quantity_text duration = format_duration(finding->ns);
    if (finding->state == STATE_UNKNOWN) {
        g_string_append_printf(text, "no record covers %s of it", duration.text);
        if (info->lost_records > 0)
            g_string_append(text, ", because records were lost");
        else if (*info->capture_limits)
            g_string_append_printf(text, "; the %s capture source sees too little", info->capture);
        return;
    }
    g_string_append_printf(text, "was blocked for %s", duration.text);
    add_call(text, finding);
    add_place(text, finding, " in ");
    if (finding->kernel_place)
        g_string_append_printf(text, ", at the kernel's %s, which is no known kind of wait",
                               finding->kernel_place->name);
    else
        g_string_append(text, ", with no kernel stack to say why");
}

static void add_dump(GString *text, const struct verdict *verdict) {
    const struct history *history = verdict->history;
    uint64_t active = 0;
    for (guint i = 0; i < history->timelines->len; i++)
        active += !timeline_at(history, i)->idle;
    uint64_t total = MAX(history->timelines->len, verdict->snapshot->info->thread_count);
    g_string_append_printf(text, "%" PRIu64 " of %" PRIu64 " thread%s active", active, total,
                           total == 1 ? "" : "s");
}

static void add_spike(GString *text, const struct verdict *verdict) {
    const struct finding *finding = &verdict->finding;
    if (verdict->deadlock_tid)
        g_string_append_printf(text, "deadlock: thread %s ", verdict->history->slow->name);
    if (finding->cause == CAUSE_UNKNOWN) {
        add_why_unknown(text, verdict);
    } else {
        phrase_loss(text, verdict->history, finding);
        add_place(text, finding, " in ");
        if (verdict->chain->len == 0 && !verdict->deadlock_tid)
            add_caller(text, finding);
    }
    if (finding->cause == CAUSE_PEER && finding->segment->timed_out && verdict->chain->len == 0)
        g_string_append(text, ", until it timed out");
    add_chain(text, verdict);
    if (verdict->chain->len == 0)
        phrase_second_cause(text, finding);
    if (verdict->snapshot->info->lost_records > 0 && finding->state != STATE_UNKNOWN)
        g_string_append(text, " (uncertain: records were lost)");
}

char *phrase_summary(const struct verdict *verdict) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (verdict->snapshot->info->trigger == TRIGGER_DUMP && !verdict->deadlock_tid)
        add_dump(text, verdict);
    else
        add_spike(text, verdict);
    return text_printable(text->str);
}
