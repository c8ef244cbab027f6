/* Records with stacks: prepared in a staging area, then written with the stack in use. */
#pragma once

#include "capture/bpf/kernel/output.h"
#include "capture/bpf/kernel/task.h"

/* A chunk never straddles a page, so a missing page loses nothing but itself. */
#define CHUNK_BYTES 256
#define FRAME_POINTER_DEPTH_MAX 256
/* A stack pointer further below the top than this is on some other stack. */
#define MAIN_STACK_REACH (120ULL << 20)
#define THREAD_STACK_REACH (8ULL << 20)
#define FOREIGN_STACK_BYTES (16U << 10)

union stack_record {
    struct {
        struct record head;
        struct record_stacks stacks;
    };
    struct record_sample sample;
    struct record_wait wait;
    struct record_wake wake;
    struct record_signal signal;
};

struct staged {
    union stack_record record;
    uint64_t kernel[KERNEL_FRAMES_MAX];
    struct user_stack user;
    uint64_t registers[ARCH_REGISTERS];
    bool is_precious; /* may use the part of the buffer that context threads may not */
    /* Between a switch and the resume hook. */
    int entered_pid;
    bool is_pending;
    bool was_held_up;
    bool wants_stacks;
};

/* Hooks that can interrupt one another stage apart. */
enum stage {
    STAGE_SWITCH,
    STAGE_WAKE,
    STAGE_TICK,
    STAGE_SIGNAL,
    STAGES,
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, STAGES);
    __type(key, uint32_t);
    __type(value, struct staged);
} stages SEC(".maps");

INLINE struct staged *stage_at(uint32_t stage) {
    return bpf_map_lookup_elem(&stages, &stage);
}

INLINE void stage_head(struct staged *staged, enum record_type type, uint16_t size,
                       const struct thread_state *thread, uint64_t time_ns) {
    __builtin_memset(&staged->record, 0, sizeof staged->record);
    staged->record.head = record_head(type, 0, thread->pid, thread->tid, time_ns);
    staged->record.stacks.offset = size;
    staged->is_precious = is_in_focus(thread);
}

INLINE void stage_kernel_frames(struct staged *staged, long bytes) {
    staged->record.stacks.kernel_frames = bytes > 0 ? (uint16_t)(bytes >> 3) : 0;
}

INLINE void stage_kernel_stack(struct staged *staged, void *context) {
    stage_kernel_frames(staged, bpf_get_stack(context, staged->kernel, sizeof staged->kernel, 0));
}

INLINE bool is_within(uint64_t sp, uint64_t top, uint64_t reach) {
    return top - sp <= reach;
}

/* The top of the thread's own stack, or 0 if `sp` is not on it. */
INLINE uint64_t own_stack_top(struct task_struct *task, const struct thread_state *thread,
                              uint64_t sp) {
    uint64_t main_top = task->mm->start_stack;
    if (is_within(sp, main_top, MAIN_STACK_REACH))
        return main_top;
    /* glibc and musl put the thread's control block just above its stack. */
    uint64_t top = thread->stack_top ? thread->stack_top : ARCH_THREAD_POINTER(task);
    return is_within(sp, top, THREAD_STACK_REACH) ? top : 0;
}

INLINE void choose_stack_bytes(struct user_stack *user, struct task_struct *task,
                               const struct thread_state *thread, uint64_t sp) {
    uint64_t top = own_stack_top(task, thread, sp);
    if (sp - task->sas_ss_sp < task->sas_ss_size) {
        top = task->sas_ss_sp + task->sas_ss_size;
        user->flags = USER_STACK_FOREIGN;
    } else if (!top) {
        top = sp + FOREIGN_STACK_BYTES;
        user->flags = USER_STACK_FOREIGN;
    }
    if (top - sp > thread->rules.stack_bytes) {
        top = sp + thread->rules.stack_bytes;
        user->flags |= USER_STACK_CAPPED;
    }
    user->address = (sp - ARCH_RED_ZONE) & ~(CHUNK_BYTES - 1ULL);
    user->bytes = (uint32_t)(top - user->address + CHUNK_BYTES - 1) & ~(CHUNK_BYTES - 1U);
}

INLINE void stage_user_stack(struct staged *staged, struct task_struct *task,
                             const struct thread_state *thread) {
    if ((thread->rules.flags & PROCESS_NO_STACKS) || !has_user_code(task))
        return;
    arch_copy_registers(staged->registers, user_registers(task));
    staged->record.stacks.user = 1;
    staged->user = (struct user_stack){
        .valid_registers = (1ULL << ARCH_REGISTERS) - 1,
        .register_count = ARCH_REGISTERS,
    };
    if (thread->rules.flags & PROCESS_FRAME_POINTERS) {
        staged->user.kind = USER_STACK_ADDRESSES;
        staged->user.bytes = FRAME_POINTER_DEPTH_MAX * sizeof(uint64_t);
    } else {
        choose_stack_bytes(&staged->user, task, thread, staged->registers[ARCH_REGISTER_SP]);
    }
}

struct stack_copy {
    struct bpf_dynptr output;
    struct task_struct *task; /* only where another task is read */
    uint64_t address;         /* of the next chunk or frame */
    uint64_t sp;
    uint32_t offset; /* in the output */
    uint32_t has_holes;
};

INLINE long read_stack(const struct stack_copy *copy, void *to, uint32_t size, bool is_remote) {
    const void *from = (const void *)copy->address;
    if (is_remote)
        return bpf_copy_from_user_task(to, size, from, copy->task, 0);
    return bpf_probe_read_user(to, size, from);
}

INLINE long copy_chunk(struct stack_copy *copy, bool is_remote) {
    void *to = bpf_dynptr_data(&copy->output, copy->offset, CHUNK_BYTES);
    if (!to)
        return 1;
    if (read_stack(copy, to, CHUNK_BYTES, is_remote) && copy->address + CHUNK_BYTES > copy->sp)
        copy->has_holes = true;
    copy->address += CHUNK_BYTES;
    copy->offset += CHUNK_BYTES;
    return 0;
}

INLINE long copy_frame(struct stack_copy *copy, bool is_remote) {
    struct {
        uint64_t next;
        uint64_t return_address;
    } frame = {0};
    if (copy->address < copy->sp || read_stack(copy, &frame, sizeof frame, is_remote) ||
        !frame.return_address)
        return 1;
    bpf_dynptr_write(&copy->output, copy->offset, &frame.return_address, sizeof(uint64_t), 0);
    copy->offset += sizeof(uint64_t);
    copy->sp = copy->address + sizeof frame;
    copy->address = frame.next;
    return 0;
}

static long copy_local_chunk(uint32_t index __attribute__((unused)), void *copy) {
    return copy_chunk(copy, false);
}

static long copy_remote_chunk(uint32_t index __attribute__((unused)), void *copy) {
    return copy_chunk(copy, true);
}

static long copy_local_frame(uint32_t index __attribute__((unused)), void *copy) {
    return copy_frame(copy, false);
}

static long copy_remote_frame(uint32_t index __attribute__((unused)), void *copy) {
    return copy_frame(copy, true);
}

/* Writes the user stack at `offset`, and returns where it ends. */
INLINE uint32_t copy_user_stack(struct staged *staged, struct stack_copy *copy, uint32_t offset,
                                bool is_remote) {
    const uint32_t head_size = sizeof staged->user + sizeof staged->registers;
    copy->offset = offset + head_size;
    copy->sp = staged->registers[ARCH_REGISTER_SP];
    if (staged->user.kind == USER_STACK_ADDRESSES) {
        bpf_dynptr_write(&copy->output, copy->offset, &staged->registers[ARCH_REGISTER_IP],
                         sizeof(uint64_t), 0);
        copy->offset += sizeof(uint64_t);
        copy->address = staged->registers[ARCH_REGISTER_FP];
        bpf_loop(FRAME_POINTER_DEPTH_MAX - 1, is_remote ? copy_remote_frame : copy_local_frame,
                 copy, 0);
    } else {
        copy->address = staged->user.address;
        bpf_loop(staged->user.bytes / CHUNK_BYTES, is_remote ? copy_remote_chunk : copy_local_chunk,
                 copy, 0);
    }
    staged->user.bytes = copy->offset - offset - head_size;
    staged->user.flags |= (uint16_t)(copy->has_holes * USER_STACK_HOLES);
    bpf_dynptr_write(&copy->output, offset, &staged->user, head_size, 0);
    return copy->offset;
}

/* Context threads leave a quarter of the buffer to focus threads, and those leave a sixteenth to
 * the small records that steer the daemon. */
INLINE bool has_room(const struct staged *staged, uint32_t size) {
    uint64_t reserve = staged->is_precious ? buffer_bytes / 16 : buffer_bytes / 4;
    return buffer_used() + size + reserve <= buffer_bytes;
}

/* `remote` is the task to read the stack of, or NULL for the current one. */
INLINE void write_staged_from(struct staged *staged, struct task_struct *remote, bool is_remote) {
    uint64_t fixed_size = staged->record.stacks.offset;
    uint64_t kernel_size = staged->record.stacks.kernel_frames * sizeof(uint64_t);
    /* Older verifiers lose track of the bounds if the compiler checks a copy. */
    barrier_var(fixed_size);
    barrier_var(kernel_size);
    if (fixed_size > sizeof staged->record || kernel_size > sizeof staged->kernel)
        return;

    uint32_t size = (uint32_t)(fixed_size + kernel_size);
    uint32_t reserved = size;
    if (staged->record.stacks.user)
        reserved += sizeof staged->user + sizeof staged->registers + staged->user.bytes;
    if (!has_room(staged, reserved)) {
        ATOMIC_ADD(&lost_records, 1);
        return;
    }

    struct stack_copy copy = {.task = remote};
    if (bpf_ringbuf_reserve_dynptr(&records, reserved, 0, &copy.output)) {
        bpf_ringbuf_discard_dynptr(&copy.output, BPF_RB_NO_WAKEUP);
        ATOMIC_ADD(&lost_records, 1);
        return;
    }
    bpf_dynptr_write(&copy.output, (uint32_t)fixed_size, staged->kernel, (uint32_t)kernel_size, 0);
    if (staged->record.stacks.user)
        size = copy_user_stack(staged, &copy, size, is_remote);
    staged->record.head.size = size;
    bpf_dynptr_write(&copy.output, 0, &staged->record, (uint32_t)fixed_size, 0);
    bpf_ringbuf_submit_dynptr(&copy.output, wakeup_flags(false));
}

VERIFIED_ONCE int write_staged(struct staged *staged) {
    if (staged)
        write_staged_from(staged, NULL, false);
    return 0;
}
