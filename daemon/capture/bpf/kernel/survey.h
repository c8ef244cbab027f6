/* Visiting each thread of a process, without stopping any. */
#pragma once

#include "capture/bpf/kernel/lifecycle.h"

/* Only one survey runs at a time, but it may sleep and so cannot stage per CPU. */
static struct staged survey_stage;

INLINE void pace_survey(struct bpf_iter__task *context, uint32_t bytes) {
    uint64_t tokens = 1 + bytes / SURVEY_BYTES_PER_TOKEN;
    /* Else clang bounds another register than the one it passes. */
    barrier_var(tokens);
    if (tokens > sizeof survey_stage.kernel)
        tokens = sizeof survey_stage.kernel;
    bpf_seq_write(context->meta->seq, survey_stage.kernel, (uint32_t)tokens);
}

INLINE void adopt_thread(struct task_struct *task, uint64_t now_ns) {
    struct thread_state *thread = create_state(task, visible_pid(task));
    if (!thread)
        return;
    enum wait_state state = wait_state_of(task);
    bool is_new = !thread->on_ns && !thread->off_ns;
    if (is_new && state != WAIT_RUNNABLE) {
        thread->wait_state = (uint8_t)state;
        uint64_t asleep_ns = asleep_for_ns(task);
        thread->off_ns = asleep_ns < now_ns ? now_ns - asleep_ns : now_ns;
        post_wait(thread);
    }
    if (state == WAIT_SLEEPING && late_ns(thread, TRIGGER_LOOP))
        loop_find_asleep(thread, user_registers(task));
    write_thread(task, thread, 0, now_ns);
}

/* False if the thread ran while it was being read, so that its stack cannot be trusted. */
INLINE bool inspect_waiting(struct task_struct *task, const struct thread_state *thread,
                            uint64_t now_ns) {
    struct staged *staged = &survey_stage;
    uint64_t off_ns = FRESH(thread->off_ns);
    if (!off_ns || off_ns > now_ns)
        return false;
    stage_wait(staged, thread, task, now_ns);
    staged->is_precious = true;
    struct record_wait *wait = &staged->record.wait;
    wait->flags |= WAIT_ONGOING;
    if (wait->wake_ns > now_ns)
        wait->wake_ns = 0;

    uint64_t owner_address = lock_owner_address(user_registers(task));
    if (owner_address && wait->state == WAIT_SLEEPING)
        bpf_copy_from_user_task(&wait->lock_owner, sizeof wait->lock_owner,
                                (const void *)owner_address, task, 0);
    stage_kernel_frames(staged, bpf_get_task_stack(task, staged->kernel, sizeof staged->kernel, 0));
    stage_user_stack(staged, task, thread);
    if (FRESH(thread->off_ns) != off_ns)
        return false;
    write_staged_from(staged, task, true);
    return true;
}

/* Returns about how many bytes it wrote. */
INLINE uint32_t inspect_thread(struct task_struct *task, const struct thread_state *thread,
                               uint64_t now_ns) {
    if (inspect_waiting(task, thread, now_ns))
        return survey_stage.record.head.size;
    if (!FRESH(thread->off_ns) && thread->on_ns && thread->on_ns <= now_ns)
        write_run(thread, now_ns);
    return 0;
}
