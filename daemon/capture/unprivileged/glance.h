/* Seeing where a thread waits, without stopping it. Whatever was read while the thread may have
 * run is thrown away. Safe on any thread. */
#pragma once

#include <glib.h>

#include "capture/unprivileged/task_files.h"

#define SYSCALL_ARGUMENTS 6

struct glance {
    uint64_t time_ns; /* a moment within the wait */
    struct task_counters counters;
    enum wait_state state;
    int32_t syscall;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    uint64_t sp; /* 0 if unknown */
    uint64_t ip;
    GQuark kernel_function; /* 0 if unknown */
    bool is_denied;         /* the system call and the stack may not be read */
};

/* `before` was read first, and then `stat`. False unless the thread was in one wait throughout. */
bool glance_take(struct task_id id, const struct task_counters *before,
                 const struct task_stat *stat, bool reads_syscall, struct glance *ret);

bool glances_show_one_place(const struct glance *a, const struct glance *b);

/* What a wait has in the process's memory. */
struct wait_memory {
    struct user_stack *stack; /* or NULL; the holder frees it */
    uint32_t lock_owner;
    bool is_denied;
};

struct stack_limits {
    uint64_t main_top; /* of the first thread's stack */
    uint32_t bytes;    /* 0 for no stack */
};

/* Takes the process's memory lock for a moment, and so can block. False, with nothing to free, if
 * the wait has ended. */
bool glance_read_memory(struct task_id id, const struct glance *glance, struct stack_limits limits,
                        struct wait_memory *ret);

/* A stack with room for the part in use above `sp`, at most `limits.bytes`, and no valid register.
 * The caller fills it, and lowers `bytes` if there is less. */
struct user_stack *user_stack_for(struct task_id id, uint64_t sp, struct stack_limits limits);

static inline void user_stack_set(struct user_stack *stack, unsigned number, uint64_t value) {
    ((uint64_t *)(stack + 1))[number] = value;
    stack->valid_registers |= UINT64_C(1) << number;
}
