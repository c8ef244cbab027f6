/* What a tick of the CPU clock records. */
#pragma once

#include "capture/bpf/kernel/scheduler.h"

INLINE void write_occupant(struct task_struct *task, uint64_t now_ns) {
    struct record_occupant record = {
        .head = record_head(RECORD_OCCUPANT, sizeof record, 0, 0, now_ns),
        .period_ns = period_ns,
    };
    describe_task(&record.task, task, NULL);
    write_record(&record, sizeof record, false);
}

/* Only for the current task. */
VERIFIED_ONCE int check_running_spans(struct thread_state *thread, uint64_t sp, uint64_t now_ns) {
    if (!thread)
        return 0;
    struct open_spans spans = {0};
    find_open_spans(thread, &spans, sp, now_ns);
    if (is_busy_enough(thread, now_ns - thread->on_ns)) {
        uint64_t since_ns = thread->busy_since_ns ? thread->busy_since_ns : thread->on_ns;
        struct timed_span busy = span_of(thread, TRIGGER_BUSY, since_ns);
        note_open_span(&spans, &busy);
    }
    if (check_lateness(&spans, thread->rules.watches, thread->noticed_ns, now_ns)) {
        thread->noticed_ns = now_ns;
        write_span(thread->pid, thread->tid, &spans.timed, now_ns, SPAN_OPEN, false);
    }
    return 0;
}

INLINE bool samples_this_cpu(const struct thread_state *thread) {
    if (!(thread->rules.flags & PROCESS_SOME_CPUS))
        return true;
    uint32_t pid = thread->pid;
    uint64_t cpu = bpf_get_smp_processor_id();
    const struct process_plan *plan = bpf_map_lookup_elem(&process_plans, &pid);
    return plan && (plan->cpus[(cpu / 64) % PLAN_CPU_WORDS] >> (cpu % 64) & 1);
}

INLINE bool sample_is_wanted(const struct thread_state *thread, uint64_t now_ns) {
    bool is_late = is_armed(thread, now_ns);
    if (detail == DETAIL_MINIMAL)
        return is_late && (is_in_focus(thread) || thread->rules.late_us[TRIGGER_BUSY]);
    if (detail == DETAIL_REDUCED)
        return is_late || is_in_focus(thread);
    return is_late || is_selected(thread);
}

INLINE void sample(void *context, struct thread_state *thread, struct task_struct *task,
                   uint64_t now_ns) {
    /* It has been running since before the watch. */
    if (thread->off_ns || !thread->on_ns) {
        board_withdraw(thread);
        thread->off_ns = 0;
        thread->on_ns = now_ns;
        thread->stolen_ns = steal_clock_ns(task);
    }
    if (check_paused(thread))
        return;
    const struct pt_regs *regs = user_registers(task);
    check_running_spans(thread, ARCH_SP(regs), now_ns);

    struct staged *staged = stage_at(STAGE_TICK);
    if (!staged || !sample_is_wanted(thread, now_ns) || !samples_this_cpu(thread))
        return;
    stage_head(staged, RECORD_SAMPLE, sizeof(struct record_sample), thread, now_ns);
    struct record_sample *record = &staged->record.sample;
    record->on_ns = thread->on_ns;
    record->period_ns = period_ns;
    record->syscall = NO_SYSCALL;
    /* The context starts with the interrupted registers. */
    if ((int64_t)ARCH_IP((const struct pt_regs *)context) < 0) {
        record->flags = SAMPLE_IN_KERNEL;
        record->syscall = ARCH_SYSCALL(regs) < 0 ? NO_SYSCALL : ARCH_SYSCALL(regs);
        stage_kernel_stack(staged, context);
    }
    stage_user_stack(staged, task, thread);
    write_staged(staged);
}
