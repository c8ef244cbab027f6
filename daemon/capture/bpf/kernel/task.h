/* Reading facts about a task. */
#pragma once

#include "capture/bpf/kernel/state.h"

#define PID_LEVELS_MAX 8
#define CHANNEL_STATE_UNSAID 0
#define CHANNEL_STATE_RESUMED 1

INLINE struct pt_regs *user_registers(struct task_struct *task) {
    return (struct pt_regs *)bpf_task_pt_regs(task);
}

INLINE bool has_user_code(const struct task_struct *task) {
    return !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING));
}

INLINE const struct upid *upid_at(const struct pid *pid, uint64_t level) {
    return (const void *)((const char *)pid + bpf_core_field_offset(pid->numbers) +
                          level * bpf_core_type_size(struct upid));
}

/* The number of a struct pid in the daemon's namespace, or 0. */
VERIFIED_ONCE uint32_t visible_number(uint64_t address) {
    const struct pid *pid = (const struct pid *)address;
    uint32_t deepest = BPF_CORE_READ(pid, level);
    for (uint32_t level = 0; level < PID_LEVELS_MAX && level <= deepest; level++) {
        const struct upid *upid = upid_at(pid, level);
        if (BPF_CORE_READ(upid, ns, ns.inum) == pid_namespace)
            return (uint32_t)BPF_CORE_READ(upid, nr);
    }
    return 0;
}

INLINE uint32_t visible_tid(struct task_struct *task) {
    if (pid_namespace == INITIAL_PID_NAMESPACE)
        return (uint32_t)task->pid;
    return visible_number((uint64_t)BPF_CORE_READ(task, thread_pid));
}

INLINE uint32_t visible_pid(struct task_struct *task) {
    if (pid_namespace == INITIAL_PID_NAMESPACE)
        return (uint32_t)task->tgid;
    return visible_number((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid));
}

INLINE uint32_t inner_tid(struct task_struct *task) {
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));
    return (uint32_t)BPF_CORE_READ(upid, nr);
}

/* `thread` is the task's state if it is watched, else NULL. */
INLINE void describe_task(struct task_ref *ref, struct task_struct *task,
                          const struct thread_state *thread) {
    *ref = (struct task_ref){
        .pid = visible_pid(task),
        .tid = visible_tid(task),
        .flags = TASK_IS_KNOWN | (task->flags & PF_KTHREAD ? TASK_IS_KERNEL : 0),
    };
    bpf_core_read_str(ref->name, sizeof ref->name, &task->comm);
    if (thread)
        ref->flags |= TASK_IS_WATCHED;
    else if (task->pid == 0)
        ref->flags |= TASK_IS_IDLE;
    else
        bpf_probe_read_kernel_str(ref->cgroup, sizeof ref->cgroup,
                                  BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, name));
}

/* A task that is being woken while it leaves the CPU has not really slept. */
INLINE enum wait_state wait_state_of(const struct task_struct *task) {
    unsigned state = task->__state;
    if (state == TASK_RUNNING || (state & TASK_WAKING))
        return WAIT_RUNNABLE;
    if ((state & TASK_FROZEN) || (task->jobctl & JOBCTL_TRAP_FREEZE))
        return WAIT_FROZEN;
    if (state & TASK_STOPPED)
        return WAIT_STOPPED;
    if (state & TASK_TRACED)
        return WAIT_TRACED;
    if ((state & TASK_UNINTERRUPTIBLE) && !(state & TASK_NOLOAD))
        return WAIT_UNINTERRUPTIBLE;
    return WAIT_SLEEPING;
}

INLINE uint16_t stall_flags(struct task_struct *task) {
    uint16_t flags = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? WAIT_IO : 0;
    if (bpf_core_field_exists(task->in_memstall) &&
        BPF_CORE_READ_BITFIELD_PROBED(task, in_memstall))
        flags |= WAIT_MEMSTALL;
    return flags;
}

/* Time that the hypervisor has taken from the task's CPU. */
INLINE uint64_t steal_clock_ns(struct task_struct *task) {
    if (!bpf_core_field_exists(task->se.cfs_rq) ||
        !bpf_core_field_exists(struct rq, prev_steal_time_rq))
        return 0;
    return task->se.cfs_rq->rq->prev_steal_time_rq;
}

/* A sleeping task has not run for at least this long. The run queue's clock leaves out interrupts
 * and stands still on an idle CPU, and it may drift a little from ours. */
INLINE uint64_t asleep_for_ns(struct task_struct *task) {
    if (!bpf_core_field_exists(task->se.cfs_rq))
        return 0;
    uint64_t ran_ns = task->se.exec_start;
    uint64_t clock_ns = task->se.cfs_rq->rq->clock_task;
    uint64_t asleep_ns = ran_ns && clock_ns > ran_ns ? clock_ns - ran_ns : 0;
    return asleep_ns - asleep_ns / 1024;
}

INLINE bool has_cpu_limits(void) {
    return bpf_core_field_exists(struct cfs_rq, throttle_count);
}

/* Newer kernels throttle each task, older ones its whole queue. */
INLINE bool throttles_tasks(void) {
    return bpf_core_field_exists(struct task_struct, throttled);
}

/* Call when the task becomes runnable off the CPU. */
INLINE void note_throttling(struct thread_state *thread, struct task_struct *task) {
    if (throttles_tasks()) {
        thread->was_throttled = task->throttled;
    } else if (has_cpu_limits()) {
        struct cfs_rq *queue = task->se.cfs_rq;
        thread->was_throttled = queue->throttle_count > 0;
        thread->throttle_queue = (uint32_t)(uint64_t)BPF_CORE_READ(task, se.cfs_rq);
        thread->throttle_clock = (uint32_t)queue->throttled_clock_pelt_time;
    }
}

INLINE bool was_throttled(const struct thread_state *thread, struct task_struct *task) {
    if (thread->was_throttled || throttles_tasks() || !has_cpu_limits())
        return thread->was_throttled;
    return thread->throttle_queue == (uint32_t)(uint64_t)BPF_CORE_READ(task, se.cfs_rq) &&
           thread->throttle_clock != (uint32_t)task->se.cfs_rq->throttled_clock_pelt_time;
}

/* Where a contended glibc mutex keeps its owner, if these registers wait for one; else 0. */
INLINE uint64_t lock_owner_address(const struct pt_regs *regs) {
    enum {
        COMMAND_MASK = 0x7f,
        WAIT = 0,
        LOCK_PI = 6,
        WAIT_BITSET = 9,
        CONTENDED = 2
    };
    if (ARCH_SYSCALL(regs) != ARCH_SYS_FUTEX)
        return 0;
    uint64_t command = ARCH_ARGUMENT1(regs) & COMMAND_MASK;
    bool is_plain =
        (command == WAIT || command == WAIT_BITSET) && (uint32_t)ARCH_ARGUMENT2(regs) == CONTENDED;
    return is_plain || command == LOCK_PI ? ARCH_ARGUMENT0(regs) + 8 : 0;
}

/* These read the memory of the current task; 0 where there is none. */
INLINE uint32_t read_user_32(uint64_t address) {
    uint32_t value = 0;
    if (address)
        bpf_probe_read_user(&value, sizeof value, (const void *)address);
    return value;
}

INLINE uint64_t read_user_64(uint64_t address) {
    uint64_t value = 0;
    if (address)
        bpf_probe_read_user(&value, sizeof value, (const void *)address);
    return value;
}

/* Updates and returns `was_paused`. Only for the current task. */
VERIFIED_ONCE int check_paused(struct thread_state *thread) {
    if (!thread)
        return true;
    uint32_t state = read_user_32(thread->rules.state_address);
    if ((thread->rules.flags & PROCESS_PAUSED) || read_user_32(thread->plan.muted_address))
        thread->was_paused = true;
    else if (state == CHANNEL_STATE_UNSAID)
        thread->was_paused = thread->rules.flags & PROCESS_STARTS_PAUSED;
    else
        thread->was_paused = state != CHANNEL_STATE_RESUMED;
    return thread->was_paused;
}
