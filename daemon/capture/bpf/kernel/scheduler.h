/* A thread's way off the CPU and back: what is noted at each step, and what is worth a record. */
#pragma once

#include "capture/bpf/kernel/calls.h"
#include "capture/bpf/kernel/loop.h"
#include "capture/bpf/kernel/stacks.h"

/* Adds the spans that a thread can have open on or off the CPU. Only for the current task. */
VERIFIED_ONCE int find_open_spans(struct thread_state *thread, struct open_spans *spans,
                                  uint64_t sp, uint64_t now_ns) {
    if (!thread || !spans)
        return 0;
    spans->marked_ns = read_user_64(thread->plan.begin_address);
    if (spans->marked_ns)
        note_deadline(spans, spans->marked_ns + thread->plan.late_us * 1000ULL);
    if (!thread->runs_spans)
        return 0;

    struct timed_span turn = span_of(thread, TRIGGER_LOOP, thread->loop.begin_ns);
    note_open_span(spans, &turn);
    for (unsigned i = 0; i < PROBES_PER_PROCESS; i++)
        if (thread->calls[i].begin_ns)
            call_check(thread, &thread->calls[i], spans, sp, now_ns);
    return 0;
}

INLINE bool counts_as_blocked(const struct thread_state *thread) {
    return thread->wait_state == WAIT_UNINTERRUPTIBLE ||
           (thread->wait_state == WAIT_SLEEPING && (thread->plan.flags & PLAN_CHOSEN));
}

/* Since when the thread has wanted to run and could not; 0 if it does not want to. */
INLINE uint64_t starved_since_ns(const struct thread_state *thread) {
    return thread->wait_state >= WAIT_STOPPED ? thread->off_ns : thread->wake_ns;
}

/* Being preempted is no pause, but it does not make a thread busy either. */
INLINE bool is_busy_enough(const struct thread_state *thread, uint64_t running_ns) {
    return thread->busy_ran_ns + running_ns >= late_ns(thread, TRIGGER_BUSY);
}

VERIFIED_ONCE int busy_leave_cpu(struct thread_state *thread, uint64_t now_ns) {
    if (!thread || !thread->on_ns)
        return 0;
    if (!thread->busy_since_ns)
        thread->busy_since_ns = thread->on_ns;
    thread->busy_ran_ns += now_ns - thread->on_ns;
    if (thread->wait_state == WAIT_RUNNABLE)
        return 0;

    struct timed_span span = span_of(thread, TRIGGER_BUSY, thread->busy_since_ns);
    if (!is_busy_enough(thread, 0))
        span.begin_ns = now_ns - thread->busy_ran_ns;
    thread->busy_since_ns = 0;
    thread->busy_ran_ns = 0;
    return close_span(thread, &span, now_ns);
}

/* The span that a thread has open by being off the CPU. */
INLINE struct timed_span wait_span_of(const struct thread_state *thread) {
    if (counts_as_blocked(thread) && !thread->wake_ns)
        return span_of(thread, TRIGGER_BLOCKED, thread->off_ns);
    return span_of(thread, TRIGGER_STARVED, starved_since_ns(thread));
}

VERIFIED_ONCE int post_open_spans(struct thread_state *thread, uint64_t sp, uint64_t now_ns) {
    if (!thread)
        return 0;
    struct open_spans spans = {0};
    find_open_spans(thread, &spans, sp, now_ns);
    thread->oldest_begin_ns = spans.marked_ns ? spans.marked_ns : spans.timed.begin_ns;

    struct timed_span wait = wait_span_of(thread);
    note_open_span(&spans, &wait);
    struct timed_span busy = span_of(thread, TRIGGER_BUSY, thread->busy_since_ns);
    if (is_busy_enough(thread, 0))
        note_open_span(&spans, &busy);
    return board_post(thread, &spans);
}

INLINE bool times_waits(const struct thread_state *thread) {
    return thread->rules.late_us[TRIGGER_BLOCKED] | thread->rules.late_us[TRIGGER_STARVED];
}

/* Writes what the thread has just run as a sighting, for when no WAIT will soon say it. */
INLINE void write_run(const struct thread_state *thread, uint64_t now_ns) {
    struct record_sample record = {
        .head = record_head(RECORD_SAMPLE, sizeof record, thread->pid, thread->tid, now_ns),
        .stacks.offset = sizeof record,
        .on_ns = thread->on_ns,
        .syscall = UNKNOWN_SYSCALL,
    };
    write_record(&record, sizeof record, false);
}

INLINE void leave_cpu(struct thread_state *thread, struct task_struct *task, bool is_preempted,
                      uint64_t now_ns) {
    /* Its resumption was missed, or predates the watch. */
    if (thread->off_ns)
        thread->on_ns = 0;
    thread->off_ns = now_ns;
    thread->wait_state = is_preempted ? WAIT_RUNNABLE : wait_state_of(task);
    thread->wake_ns = thread->wait_state == WAIT_RUNNABLE ? now_ns : 0;
    thread->stolen_ns = thread->on_ns ? steal_clock_ns(task) - thread->stolen_ns : 0;
    thread->lock_owner = 0;
    thread->oldest_begin_ns = 0;

    const struct pt_regs *regs = user_registers(task);
    bool is_followed = is_in_focus(thread) || is_armed(thread, now_ns);
    if (thread->wait_state == WAIT_RUNNABLE) {
        note_throttling(thread, task);
    } else if (thread->wait_state == WAIT_SLEEPING) {
        loop_sleep(thread, ARCH_SYSCALL(regs));
        thread->lock_owner = read_user_32(lock_owner_address(regs));
    }
    if (is_followed || times_waits(thread) || thread->rules.late_us[TRIGGER_BUSY])
        check_paused(thread);
    if (thread->rules.late_us[TRIGGER_BUSY])
        is_followed |= busy_leave_cpu(thread, now_ns);
    if (is_in_focus(thread) || times_waits(thread) || thread->busy_since_ns)
        post_open_spans(thread, ARCH_SP(regs), now_ns);

    /* The WAIT may come only after the window of a spike that has just ended is cut. */
    bool may_wait_long = thread->wait_state != WAIT_RUNNABLE && !thread->oldest_begin_ns;
    if (is_followed && may_wait_long && thread->on_ns && is_armed(thread, now_ns) &&
        (is_in_focus(thread) || now_ns - thread->on_ns >= LONG_WAIT_NS) && !thread->was_paused)
        write_run(thread, now_ns);
}

/* Many short waits can add up to a spike, so one for each millisecond of them has stacks. */
INLINE bool wait_earns_stacks(const struct thread_state *thread, uint64_t now_ns) {
    return now_ns - thread->off_ns + thread->unstacked_ns >= LONG_WAIT_NS;
}

/* Whether the wait that ends now is worth a record even if it is not a spike itself. */
INLINE bool wait_is_wanted(const struct thread_state *thread, uint64_t now_ns) {
    if (thread->rules.flags & PROCESS_PAUSED)
        return false;
    bool is_late = is_armed(thread, now_ns);
    if (detail != DETAIL_FULL && !wait_earns_stacks(thread, now_ns))
        return false;
    bool interrupts_busy_run = thread->busy_ran_ns >= LONG_WAIT_NS;
    if (!is_in_focus(thread))
        return (is_late || interrupts_busy_run) && detail != DETAIL_MINIMAL;
    if (is_late || now_ns - thread->off_ns >= LONG_WAIT_NS)
        return is_late || detail != DETAIL_MINIMAL || thread->oldest_begin_ns;
    /* A server that switches for each request would otherwise pay for a record each time. */
    bool is_in_long_span =
        thread->oldest_begin_ns && now_ns - thread->oldest_begin_ns >= LONG_WAIT_NS;
    return detail != DETAIL_MINIMAL &&
           (is_in_long_span || now_ns - thread->recorded_ns >= LONG_WAIT_NS);
}

INLINE bool wait_is_late(const struct thread_state *thread, uint64_t now_ns) {
    uint64_t limit_ns = late_ns(thread, TRIGGER_BLOCKED);
    return limit_ns && counts_as_blocked(thread) && now_ns - thread->off_ns >= limit_ns;
}

INLINE void write_wake(void *context, const struct thread_state *thread, uint64_t now_ns) {
    struct staged *staged = stage_at(STAGE_WAKE);
    if (!staged)
        return;
    struct task_struct *current = bpf_get_current_task_btf();
    struct thread_state *waker = watched_state_of(current);
    stage_head(staged, RECORD_WAKE, sizeof(struct record_wake), thread, now_ns);
    describe_task(&staged->record.wake.waker, current, waker);
    stage_kernel_stack(staged, context);
    if (waker) {
        staged->record.wake.waker_on_ns = waker->off_ns ? 0 : waker->on_ns;
        bool is_late = is_armed(thread, now_ns) || now_ns - thread->off_ns >= ARMING_LIMIT_NS;
        if (is_late && (is_in_focus(thread) || wait_is_late(thread, now_ns)) &&
            !check_paused(waker))
            stage_user_stack(staged, current, waker);
    }
    write_staged(staged);
}

/* For a thread off the CPU that had no other span open: once woken it may be starved, and its
 * loop's turn has begun. */
VERIFIED_ONCE int post_wait(struct thread_state *thread) {
    if (!thread)
        return 0;
    struct open_spans spans = {0};
    struct timed_span span = wait_span_of(thread);
    note_open_span(&spans, &span);
    span = span_of(thread, TRIGGER_LOOP, thread->loop.begin_ns);
    note_open_span(&spans, &span);
    return board_post(thread, &spans);
}

INLINE void wake_up(void *context, struct thread_state *thread, struct task_struct *task,
                    uint64_t now_ns) {
    /* A holder on another CPU can end a waiter's second try before that has left its own. */
    if (!thread->off_ns && thread->unstacked_ns >= LONG_WAIT_NS && is_armed(thread, now_ns) &&
        !thread->was_paused)
        write_wake(context, thread, now_ns);
    if (!thread->off_ns || thread->wake_ns)
        return;
    thread->wake_ns = now_ns;
    note_throttling(thread, task);

    bool was_idle = loop_is_idle(thread);
    loop_wake(thread, now_ns);
    if (!thread->oldest_begin_ns && (was_idle || times_waits(thread)))
        post_wait(thread);
    if (was_idle && !is_armed(thread, now_ns))
        return;
    if (wait_earns_stacks(thread, now_ns) &&
        (wait_is_wanted(thread, now_ns) || wait_is_late(thread, now_ns)))
        write_wake(context, thread, now_ns);
}

/* True if the wait that ends now was late for the `blocked` or the `starved` trigger. */
VERIFIED_ONCE int close_wait_spans(struct thread_state *thread, uint64_t now_ns) {
    if (!thread)
        return 0;
    struct timed_span span = span_of(thread, TRIGGER_STARVED, starved_since_ns(thread));
    int was_late = close_span(thread, &span, now_ns);
    span = span_of(thread, TRIGGER_BLOCKED, counts_as_blocked(thread) ? thread->off_ns : 0);
    return was_late | close_span(thread, &span, thread->wake_ns ? thread->wake_ns : now_ns);
}

INLINE void stage_wait(struct staged *staged, const struct thread_state *thread,
                       struct task_struct *task, uint64_t now_ns) {
    stage_head(staged, RECORD_WAIT, sizeof(struct record_wait), thread, now_ns);
    const struct pt_regs *regs = user_registers(task);
    struct record_wait *wait = &staged->record.wait;
    wait->on_ns = thread->on_ns;
    wait->off_ns = thread->off_ns;
    wait->wake_ns = thread->wake_ns;
    wait->stolen_ns = thread->stolen_ns;
    wait->state = thread->wait_state;
    wait->flags = stall_flags(task) | (was_throttled(thread, task) ? WAIT_THROTTLED : 0);
    wait->lock_owner = thread->lock_owner;
    wait->syscall = ARCH_SYSCALL(regs) < 0 ? NO_SYSCALL : ARCH_SYSCALL(regs);
    wait->arguments[0] = ARCH_ARGUMENT0(regs);
    wait->arguments[1] = ARCH_ARGUMENT1(regs);
    wait->arguments[2] = ARCH_ARGUMENT2(regs);
    wait->arguments[3] = ARCH_ARGUMENT3(regs);
}

/* The record is only staged: the thread's memory can be read once the switch is complete. */
INLINE void stage_resumption(struct staged *staged, struct thread_state *thread,
                             struct task_struct *task, uint64_t now_ns) {
    stage_wait(staged, thread, task, now_ns);
    bool was_idle = thread->loop.begin_ns && thread->loop.begin_ns > thread->off_ns;
    staged->was_held_up = thread->wake_ns && now_ns - thread->wake_ns >= LONG_WAIT_NS;
    staged->wants_stacks = wait_earns_stacks(thread, now_ns) &&
                           (!was_idle || staged->was_held_up || is_armed(thread, now_ns));
    staged->is_pending = true;
    thread->recorded_ns = now_ns;
}

INLINE void count_unstacked_time(struct thread_state *thread, struct task_struct *task,
                                 uint64_t now_ns) {
    uint64_t waited_ns = now_ns - thread->off_ns;
    /* A waiter that backs off times out first. Only its next wait, a short one, is ended by the
     * holder. */
    if (waited_ns >= LONG_WAIT_NS && is_in_focus(thread) && is_armed(thread, now_ns) &&
        ARCH_SYSCALL(user_registers(task)) == ARCH_SYS_FUTEX)
        thread->unstacked_ns = LONG_WAIT_NS;
    else if (wait_earns_stacks(thread, now_ns))
        thread->unstacked_ns = 0;
    else
        thread->unstacked_ns += (uint32_t)waited_ns;
}

INLINE void enter_cpu(struct staged *staged, struct thread_state *thread, struct task_struct *task,
                      uint64_t now_ns) {
    board_withdraw(thread);
    if (!thread->rules.watches) {
        /* A later watch must not take these for news. */
        thread->on_ns = 0;
        thread->off_ns = 0;
        thread->busy_since_ns = 0;
        thread->loop = (struct loop_state){0};
        return;
    }
    if (thread->off_ns) {
        loop_wake(thread, now_ns);
        if (thread->rules.late_us[TRIGGER_FUNCTION])
            calls_resume(thread, now_ns);
        bool was_late = times_waits(thread) && close_wait_spans(thread, now_ns);
        if (was_late || wait_is_wanted(thread, now_ns))
            stage_resumption(staged, thread, task, now_ns);
        count_unstacked_time(thread, task, now_ns);
    }
    thread->on_ns = now_ns;
    thread->off_ns = 0;
    thread->was_throttled = false;
    thread->stolen_ns = steal_clock_ns(task);
}

/* A kernel may skip a hook. If it skipped the switch, the thread enters the CPU here instead. */
INLINE void finish_switch(void *context) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct staged *staged = task->bpf_storage ? stage_at(STAGE_SWITCH) : NULL;
    if (!staged)
        return;
    bool has_entered = staged->entered_pid == task->pid;
    staged->entered_pid = 0;
    if (has_entered && !staged->is_pending)
        return;
    struct thread_state *thread = state_of(task);
    if (!thread)
        return;

    uint64_t now_ns = bpf_ktime_get_ns();
    if (!has_entered) {
        staged->is_pending = false;
        if (thread->off_ns)
            enter_cpu(staged, thread, task, now_ns);
    }
    if (!staged->is_pending || check_paused(thread))
        return;
    if (staged->wants_stacks) {
        stage_kernel_stack(staged, context);
        stage_user_stack(staged, task, thread);
    }
    write_staged(staged);
    account_since(now_ns);
}
