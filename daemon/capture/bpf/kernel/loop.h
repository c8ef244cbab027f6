/* The `loop` trigger. A turn runs from one idle call to the next, or from the wake-up where the
 * call slept, so only system call entries need a hook.
 *
 * The idle call is the event wait with the shallowest stack, or any wait on the same descriptor.
 * A deeper one is part of the turn. */
#pragma once

#include "capture/bpf/kernel/spans.h"

#define NOT_AN_EVENT_WAIT (-2)
#define NO_DESCRIPTOR (-1)
#define IORING_ENTER_GETEVENTS 1
/* Pool threads poll a few times for each job, and then wait for the next job elsewhere. */
#define SIDE_THREAD_PROOF_REPEATS 8
/* A nested loop that has run this long and this often has become the thread's loop. */
#define TAKEOVER_NS 10000000000ULL
#define TAKEOVER_CALLS 16

INLINE bool may_wait_for_events(int32_t syscall) {
    switch (syscall) {
    case ARCH_SYS_POLL:
    case ARCH_SYS_PPOLL:
    case ARCH_SYS_SELECT:
    case ARCH_SYS_PSELECT:
    case ARCH_SYS_EPOLL_WAIT:
    case ARCH_SYS_EPOLL_PWAIT:
    case ARCH_SYS_EPOLL_PWAIT2:
    case ARCH_SYS_IO_URING_ENTER:
    case ARCH_SYS_RESTART:
        return true;
    default:
        return false;
    }
}

/* A poll or select of no descriptors is a sleep. */
INLINE int32_t event_descriptor(const struct pt_regs *regs, int32_t syscall) {
    int32_t first = (int32_t)ARCH_ARGUMENT0(regs);
    switch (syscall) {
    case ARCH_SYS_POLL:
    case ARCH_SYS_PPOLL:
        return ARCH_ARGUMENT1(regs) ? NO_DESCRIPTOR : NOT_AN_EVENT_WAIT;
    case ARCH_SYS_SELECT:
    case ARCH_SYS_PSELECT:
        return first ? NO_DESCRIPTOR : NOT_AN_EVENT_WAIT;
    case ARCH_SYS_IO_URING_ENTER:
        return ARCH_ARGUMENT3(regs) & IORING_ENTER_GETEVENTS ? first : NOT_AN_EVENT_WAIT;
    case ARCH_SYS_RESTART:
        return NOT_AN_EVENT_WAIT;
    default:
        return first;
    }
}

INLINE bool loop_is_trusted(const struct thread_state *thread) {
    if (thread->loop.site_fd != NO_DESCRIPTOR)
        return true;
    bool is_likely = thread->pid == thread->tid || (thread->plan.flags & PLAN_CHOSEN);
    return thread->loop.repeats >= (is_likely ? 2 : SIDE_THREAD_PROOF_REPEATS);
}

INLINE void loop_begin_turn(struct thread_state *thread, uint64_t now_ns) {
    if (!loop_is_trusted(thread))
        return;
    thread->loop.begin_ns = now_ns;
    thread->runs_spans = true;
}

INLINE void loop_adopt_site(struct loop_state *loop, int32_t fd, uint64_t sp, uint8_t repeats) {
    *loop = (struct loop_state){
        .site_sp = sp,
        .last_sp = sp,
        .site_fd = fd,
        .repeats = repeats,
        .call_is_idle = true,
    };
}

VERIFIED_ONCE int loop_enter_wait(struct thread_state *thread, int32_t fd, uint64_t sp,
                                  uint64_t now_ns) {
    if (!thread)
        return 0;
    struct loop_state *loop = &thread->loop;
    bool is_same_queue = fd != NO_DESCRIPTOR && fd == loop->site_fd;
    if (loop->site_sp && (is_same_queue || sp >= loop->site_sp)) {
        struct timed_span turn = span_of(thread, TRIGGER_LOOP, loop->begin_ns);
        close_span(thread, &turn, now_ns);
        loop_adopt_site(loop, fd, sp > loop->site_sp ? sp : loop->site_sp,
                        loop->repeats + (loop->repeats < UINT8_MAX));
        loop->last_sp = sp;
    } else if (loop->repeats < 2 || !loop->begin_ns ||
               (loop->nested_calls >= TAKEOVER_CALLS && now_ns - loop->begin_ns > TAKEOVER_NS)) {
        loop_adopt_site(loop, fd, sp, 1);
    } else {
        loop->nested_calls += loop->nested_calls < UINT8_MAX;
        loop->call_is_idle = false;
        return 0;
    }
    loop_begin_turn(thread, now_ns);
    return 0;
}

INLINE void loop_enter_syscall(struct thread_state *thread, const struct pt_regs *regs,
                               int32_t syscall, uint64_t now_ns) {
    uint64_t sp = ARCH_SP(regs);
    int32_t fd = event_descriptor(regs, syscall);
    /* After a stop, the kernel resumes a poll under another number. */
    if (syscall == ARCH_SYS_RESTART && thread->loop.call_is_idle && sp == thread->loop.last_sp)
        fd = thread->loop.site_fd;
    if (fd == NOT_AN_EVENT_WAIT)
        thread->loop.call_is_idle = false;
    else
        loop_enter_wait(thread, fd, sp, now_ns);
}

/* The thread goes to sleep in `syscall`. */
INLINE void loop_sleep(struct thread_state *thread, int32_t syscall) {
    if (thread->loop.call_is_idle && may_wait_for_events(syscall))
        thread->loop.begin_ns = 0;
    else if (syscall == ARCH_SYS_FUTEX && !loop_is_trusted(thread))
        thread->loop = (struct loop_state){0};
}

INLINE bool loop_is_idle(const struct thread_state *thread) {
    return thread->loop.call_is_idle && !thread->loop.begin_ns && loop_is_trusted(thread);
}

INLINE void loop_wake(struct thread_state *thread, uint64_t now_ns) {
    if (loop_is_idle(thread))
        loop_begin_turn(thread, now_ns);
}

/* A thread that is found asleep in an event wait is taken to be idle. */
INLINE void loop_find_asleep(struct thread_state *thread, const struct pt_regs *regs) {
    int32_t syscall = ARCH_SYSCALL(regs);
    if (thread->loop.site_sp || !may_wait_for_events(syscall))
        return;
    int32_t fd = syscall == ARCH_SYS_RESTART ? NOT_AN_EVENT_WAIT : event_descriptor(regs, syscall);
    if (fd != NOT_AN_EVENT_WAIT)
        loop_adopt_site(&thread->loop, fd, ARCH_SP(regs), 2);
}
