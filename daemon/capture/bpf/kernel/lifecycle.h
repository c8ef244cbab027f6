/* Threads and processes as they come and go. Storage is made here and never in a scheduler hook,
 * where allocating would hold the run queue's lock. */
#pragma once

#include "capture/bpf/kernel/scheduler.h"

INLINE void write_lifecycle(void *record, uint32_t size, bool is_urgent) {
    if (!write_record(record, size, is_urgent))
        ATOMIC_ADD(&lost_lifecycle, 1);
}

INLINE void write_thread(struct task_struct *task, const struct thread_state *thread,
                         uint32_t parent_pid, uint64_t now_ns) {
    struct record_thread record = {
        .head = record_head(RECORD_THREAD, sizeof record, thread->pid, thread->tid, now_ns),
        .inner_tid = inner_tid(task),
        .parent_pid = parent_pid,
        .flags = parent_pid ? THREAD_IS_NEW : 0,
    };
    bpf_core_read_str(record.name, TASK_NAME_SIZE, &task->comm);
    /* A new process or program needs its probes at once. */
    bool has_probes = thread->rules.late_us[TRIGGER_FUNCTION] | thread->rules.late_us[TRIGGER_USDT];
    write_lifecycle(&record, sizeof record, has_probes && thread->pid == thread->tid);
}

INLINE void write_exit(const struct thread_state *thread, uint32_t tid, uint64_t now_ns) {
    struct record_exit record = {
        .head = record_head(RECORD_EXIT, sizeof record, thread->pid, tid, now_ns),
        .on_ns = thread->off_ns ? 0 : thread->on_ns,
    };
    write_lifecycle(&record, sizeof record, false);
}

INLINE struct thread_state *create_state(struct task_struct *task, uint32_t pid) {
    struct thread_state *thread =
        bpf_task_storage_get(&thread_states, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread) {
        ATOMIC_ADD(&lost_lifecycle, 1);
        return NULL;
    }
    thread->pid = pid;
    thread->tid = visible_tid(task);
    refresh_plans(thread);
    return thread;
}

/* False if the child is not followed. */
INLINE bool inherit_plan(uint32_t parent_pid, uint32_t pid) {
    const struct process_plan *parent = bpf_map_lookup_elem(&process_plans, &parent_pid);
    if (!parent || !parent->inherited) {
        /* A plan under this number was for its predecessor. */
        bpf_map_delete_elem(&process_plans, &pid);
        return false;
    }
    bpf_map_update_elem(&process_plans, &pid, parent, BPF_ANY);
    struct process_plan *plan = bpf_map_lookup_elem(&process_plans, &pid);
    if (!plan)
        return false;
    plan->rules.watches = plan->inherited;
    plan->rules.state_address = 0;
    return true;
}

INLINE void create_task(struct task_struct *task, uint64_t now_ns) {
    struct task_struct *parent = bpf_get_current_task_btf();
    uint32_t parent_pid = visible_pid(parent);
    uint32_t pid = visible_pid(task);
    bool is_watched = task->pid == task->tgid ? inherit_plan(parent_pid, pid)
                                              : bpf_map_lookup_elem(&process_plans, &pid) != NULL;
    if (!pid || !is_watched)
        return;

    struct thread_key key = {.pid = pid, .tid = visible_tid(task)};
    bpf_map_delete_elem(&thread_plans, &key);
    struct thread_state *thread = create_state(task, pid);
    if (!thread)
        return;
    /* A new thread starts at the top of its stack; a forked one goes on with its parent's. */
    const struct thread_state *parent_thread = state_of(parent);
    uint64_t sp = ARCH_SP(user_registers(task));
    if (sp != ARCH_SP(user_registers(parent)))
        thread->stack_top = sp;
    else if (parent_thread)
        thread->stack_top = parent_thread->stack_top;
    thread->off_ns = now_ns;
    thread->wake_ns = now_ns;
    write_thread(task, thread, parent_pid, now_ns);
}

/* A thread that is not the first takes over the first one's id. */
INLINE void replace_program(struct thread_state *thread, struct task_struct *task,
                            uint64_t now_ns) {
    struct thread_key key = {.pid = thread->pid, .tid = thread->tid};
    if (thread->tid != thread->pid)
        bpf_map_delete_elem(&thread_plans, &key);
    thread->tid = thread->pid;
    thread->stack_top = 0;
    thread->runs_spans = false;
    thread->plan = (struct thread_plan){.flags = thread->plan.flags & PLAN_CHOSEN};
    thread->rules.state_address = 0;
    thread->loop = (struct loop_state){0};
    __builtin_memset(thread->calls, 0, sizeof thread->calls);
    write_thread(task, thread, 0, now_ns);
    if (key.tid != thread->tid)
        write_exit(thread, key.tid, now_ns);
}

INLINE void end_task(struct thread_state *thread, uint64_t now_ns) {
    board_withdraw(thread);
    if (thread->rules.watches) {
        thread->wait_state = WAIT_SLEEPING;
        busy_leave_cpu(thread, now_ns);
        write_exit(thread, thread->tid, now_ns);
    }
    struct thread_key key = {.pid = thread->pid, .tid = thread->tid};
    bpf_map_delete_elem(&thread_plans, &key);
    /* It still runs for a moment, under an id that no plan has. */
    thread->pid = 0;
    thread->rules.watches = 0;
}

/* A name set to what it was is the collector's doorbell. */
INLINE void write_rename(const struct thread_state *thread, struct task_struct *task,
                         const char *name, uint64_t now_ns) {
    struct record_rename record = {
        .head = record_head(RECORD_RENAME, sizeof record, thread->pid, thread->tid, now_ns),
    };
    bpf_probe_read_kernel_str(record.name, sizeof record.name, name);
    uint64_t old_name[TASK_NAME_SIZE / sizeof(uint64_t)] = {0};
    bpf_core_read_str(old_name, sizeof old_name, &task->comm);
    const uint64_t *new_name = (const uint64_t *)record.name;
    bool is_doorbell = old_name[0] == new_name[0] && old_name[1] == new_name[1];
    write_lifecycle(&record, sizeof record,
                    is_doorbell || (thread->rules.flags & PROCESS_CHOSEN_ONLY));
}
