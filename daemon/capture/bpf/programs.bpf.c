/* The hooks. Each finds out quickly whether it concerns a watched thread; kernel/ has the rest. */
#include "capture/bpf/kernel/sampling.h"
#include "capture/bpf/kernel/survey.h"

/* The kernel offers its tracing helpers only to programs under a compatible licence. */
const char licence[] SEC("license") = "Dual BSD/GPL";

#define SIGNAL_STOP_FIRST 19
#define SIGNAL_STOP_LAST 22

SEC("tp_btf/sched_switch")
int on_switch(uint64_t *context) {
    struct task_struct *previous = (struct task_struct *)context[1];
    struct task_struct *next = (struct task_struct *)context[2];
    struct thread_state *leaving = watched_state_of(previous);
    struct thread_state *entering = state_of(next);
    /* Else clang ORs the two pointers, which older verifiers refuse. */
    int concerned = leaving != NULL;
    barrier_var(concerned);
    if (!concerned && !entering)
        return 0;

    uint64_t now_ns = bpf_ktime_get_ns();
    if (leaving)
        leave_cpu(leaving, previous, (bool)context[0], now_ns);
    struct staged *staged = entering ? stage_at(STAGE_SWITCH) : NULL;
    if (staged) {
        staged->entered_pid = next->pid;
        staged->is_pending = false;
        enter_cpu(staged, entering, next, now_ns);
        if (staged->is_pending && staged->was_held_up)
            describe_task(&staged->record.wait.predecessor, previous, leaving);
    }
    account_since(now_ns);
    return 0;
}

/* The loader picks one of these two. */
SEC("tp_btf/sched_exit_tp")
int on_resume(void *context) {
    finish_switch(context);
    return 0;
}

SEC("kprobe")
int on_finish_switch(void *context) {
    finish_switch(context);
    return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(uint64_t *context) {
    struct task_struct *task = (struct task_struct *)context[0];
    struct thread_state *thread = watched_state_of(task);
    if (!thread)
        return 0;
    uint64_t now_ns = bpf_ktime_get_ns();
    wake_up(context, thread, task, now_ns);
    account_since(now_ns);
    return 0;
}

SEC("perf_event")
int on_tick(void *context) {
    uint64_t now_ns = bpf_ktime_get_ns();
    struct cpu_account *account = this_account();
    if (account)
        account->ticked_ns = now_ns;
    board_scan(now_ns);

    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_state *thread = watched_state_of(task);
    if (thread)
        sample(context, thread, task, now_ns);
    else if (task->pid != 0 && now_ns < armed_until_ns)
        write_occupant(task, now_ns);
    account_since(now_ns);
    return 0;
}

SEC("tp_btf/signal_generate")
int on_signal(uint64_t *context) {
    uint32_t signal = (uint32_t)context[0];
    if (signal < SIGNAL_STOP_FIRST || signal > SIGNAL_STOP_LAST)
        return 0;
    const struct thread_state *thread = watched_state_of((struct task_struct *)context[2]);
    struct staged *staged = stage_at(STAGE_SIGNAL);
    if (!thread || !staged)
        return 0;

    struct task_struct *current = bpf_get_current_task_btf();
    struct thread_state *sender = watched_state_of(current);
    stage_head(staged, RECORD_SIGNAL, sizeof(struct record_signal), thread, bpf_ktime_get_ns());
    staged->is_precious = true;
    staged->record.signal.signal = signal;
    describe_task(&staged->record.signal.sender, current, sender);
    stage_kernel_stack(staged, context);
    if (sender && !check_paused(sender))
        stage_user_stack(staged, current, sender);
    write_staged(staged);
    return 0;
}

SEC("tp_btf/task_newtask")
int on_new_task(uint64_t *context) {
    create_task((struct task_struct *)context[0], bpf_ktime_get_ns());
    return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(uint64_t *context) {
    struct task_struct *task = (struct task_struct *)context[0];
    struct thread_state *thread = watched_state_of(task);
    if (thread)
        replace_program(thread, task, bpf_ktime_get_ns());
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_task_exit(uint64_t *context) {
    struct thread_state *thread = state_of((struct task_struct *)context[0]);
    if (thread)
        end_task(thread, bpf_ktime_get_ns());
    return 0;
}

SEC("tp_btf/task_rename")
int on_rename(uint64_t *context) {
    struct task_struct *task = (struct task_struct *)context[0];
    const struct thread_state *thread = watched_state_of(task);
    if (thread)
        write_rename(thread, task, (const char *)context[1], bpf_ktime_get_ns());
    return 0;
}

INLINE void enter_event_wait(void) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_state *thread = watched_state_of(task);
    if (!thread || !late_ns(thread, TRIGGER_LOOP))
        return;
    uint64_t now_ns = bpf_ktime_get_ns();
    check_paused(thread);
    const struct pt_regs *regs = user_registers(task);
    loop_enter_syscall(thread, regs, ARCH_SYSCALL(regs), now_ns);
    account_since(now_ns);
}

/* One of these two is attached while a watch has the `loop` trigger. */
SEC("kprobe")
int on_event_wait(void *context __attribute__((unused))) {
    enter_event_wait();
    return 0;
}

SEC("tp_btf/sys_enter")
int on_syscall(uint64_t *context) {
    if (may_wait_for_events((int32_t)context[1]))
        enter_event_wait();
    return 0;
}

SEC("uprobe")
int on_probe(struct pt_regs *context) {
    union probe_tag tag = {.bits = bpf_get_attach_cookie(context)};
    struct duration_counts *counts = counts_at(tag.counter);
    if (counts)
        ATOMIC_ADD(&counts->probe_hits, 1);
    struct thread_state *thread = watched_state_of(bpf_get_current_task_btf());
    if (!thread || !is_selected(thread))
        return 0;
    check_paused(thread);
    call_probe_hit(thread, tag, context, bpf_ktime_get_ns());
    return 0;
}

SEC("iter/task")
int survey_threads(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    if (!task || (task->flags & PF_EXITING))
        return 0;
    adopt_thread(task, bpf_ktime_get_ns());
    pace_survey(context, 0);
    return 0;
}

SEC("iter.s/task")
int survey_stacks(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    const struct thread_state *thread = watched_state_of(task);
    if (thread)
        pace_survey(context, inspect_thread(task, thread, bpf_ktime_get_ns()));
    return 0;
}
