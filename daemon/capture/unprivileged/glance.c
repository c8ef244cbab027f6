#include "capture/unprivileged/glance.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "arch/arch.h"
#include "common/clock.h"
#include "common/record.h"

/* A stack pointer further below the top than this is on some other stack. */
#define MAIN_STACK_REACH (120ULL << 20)
#define THREAD_STACK_REACH (8ULL << 20)
#define FOREIGN_STACK_BYTES (16U << 10)
#define MUTEX_CONTENDED 2
#define MUTEX_OWNER_OFFSET 8

static enum wait_state wait_state_of(char letter) {
    switch (letter) {
    case 'S':
        return WAIT_SLEEPING;
    case 'D':
    case 'I':
        return WAIT_UNINTERRUPTIBLE;
    case 'T':
        return WAIT_STOPPED;
    case 't':
        return WAIT_TRACED;
    default:
        return WAIT_RUNNABLE;
    }
}

/* "NUMBER ARGUMENT... SP IP", or "-1 SP IP" outside a system call. False for "running". */
static bool read_syscall(struct task_id id, struct glance *glance) {
    char text[256];
    if (!task_read(id, "syscall", text, sizeof text)) {
        glance->is_denied = errno == EPERM || errno == EACCES;
        return true;
    }
    char *at = text;
    int64_t number = strtoll(text, &at, 10);
    if (at == text)
        return false;
    glance->syscall = number < 0 ? NO_SYSCALL : (int32_t)number;
    for (size_t i = 0; number >= 0 && i < SYSCALL_ARGUMENTS; i++)
        glance->arguments[i] = strtoull(at, &at, 16);
    glance->sp = strtoull(at, &at, 16);
    glance->ip = strtoull(at, &at, 16);
    return true;
}

static GQuark read_kernel_function(struct task_id id) {
    char name[128];
    bool is_named = task_read(id, "wchan", name, sizeof name) && *name && !g_ascii_isdigit(*name);
    return is_named ? g_quark_from_string(name) : 0;
}

bool glance_take(struct task_id id, const struct task_counters *before,
                 const struct task_stat *stat, bool reads_syscall, struct glance *ret) {
    *ret = (struct glance){.state = wait_state_of(stat->state), .syscall = UNKNOWN_SYSCALL};
    if (ret->state == WAIT_RUNNABLE || (reads_syscall && !read_syscall(id, ret)))
        return false;
    /* Without its callers, the function that a fault waits in would pass for plain file I/O. */
    if (ret->syscall != NO_SYSCALL || ret->state != WAIT_UNINTERRUPTIBLE)
        ret->kernel_function = read_kernel_function(id);
    ret->time_ns = monotonic_ns();
    return task_read_counters(id, &ret->counters) && ret->counters.turns == before->turns;
}

bool glances_show_one_place(const struct glance *a, const struct glance *b) {
    return a->state == b->state && a->syscall == b->syscall && a->sp == b->sp && a->ip == b->ip &&
           a->kernel_function == b->kernel_function;
}

/* glibc keeps the head of a thread's robust futexes in its control block, just above its stack. */
static uint64_t thread_stack_top(struct task_id id) {
    void *head = NULL;
    size_t length = 0;
    return syscall(SYS_get_robust_list, id.tid, &head, &length) == 0 ? (uintptr_t)head : 0;
}

struct user_stack *user_stack_for(struct task_id id, uint64_t sp, struct stack_limits limits) {
    struct user_stack head = {.address = sp, .register_count = ARCH_REGISTERS};
    uint64_t bytes = limits.main_top - sp;
    if (bytes > MAIN_STACK_REACH) {
        uint64_t top = thread_stack_top(id);
        bool is_foreign = top && top - sp > THREAD_STACK_REACH;
        bytes = is_foreign ? FOREIGN_STACK_BYTES : top - sp;
        head.flags = is_foreign ? USER_STACK_FOREIGN : 0;
    }
    head.flags |= bytes > limits.bytes ? USER_STACK_CAPPED : 0;
    head.bytes = (uint32_t)padded_size(MIN(bytes, limits.bytes));
    struct user_stack *stack = g_malloc0(user_stack_size(&head));
    *stack = head;
    return stack;
}

/* Stops at the first page that is not mapped. */
static size_t read_memory(struct task_id id, uint64_t address, void *to, size_t size,
                          struct wait_memory *memory) {
    struct iovec local = {to, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv((pid_t)id.tid, &local, 1, &remote, 1, 0);
    memory->is_denied |= count < 0 && (errno == EPERM || errno == ENOSYS);
    return (size_t)MAX(count, 0);
}

static struct user_stack *copy_stack(struct task_id id, const struct glance *glance,
                                     struct stack_limits limits, struct wait_memory *memory) {
    static const uint8_t argument_registers[] = ARCH_SYSCALL_REGISTERS;
    struct user_stack *stack = user_stack_for(id, glance->sp, limits);
    user_stack_set(stack, ARCH_REGISTER_SP, glance->sp);
    user_stack_set(stack, ARCH_REGISTER_IP, glance->ip);
    for (size_t i = 0; glance->syscall >= 0 && i < SYSCALL_ARGUMENTS; i++)
        user_stack_set(stack, argument_registers[i], glance->arguments[i]);

    size_t count =
        read_memory(id, glance->sp, (void *)user_stack_words(stack), stack->bytes, memory);
    if (count < stack->bytes)
        stack->flags &= (uint16_t)~USER_STACK_CAPPED;
    stack->bytes = (uint32_t)(count - count % sizeof(uint64_t));
    return stack;
}

static bool waits_for_mutex(const struct glance *glance) {
    int command = (int)glance->arguments[1] & FUTEX_CMD_MASK;
    bool is_plain = (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
                    (uint32_t)glance->arguments[2] == MUTEX_CONTENDED;
    return glance->syscall == ARCH_SYS_FUTEX && (is_plain || command == FUTEX_LOCK_PI);
}

bool glance_read_memory(struct task_id id, const struct glance *glance, struct stack_limits limits,
                        struct wait_memory *ret) {
    *ret = (struct wait_memory){0};
    if (glance->sp && limits.bytes)
        ret->stack = copy_stack(id, glance, limits, ret);
    if (waits_for_mutex(glance))
        read_memory(id, glance->arguments[0] + MUTEX_OWNER_OFFSET, &ret->lock_owner,
                    sizeof ret->lock_owner, ret);

    struct task_counters after;
    if (task_read_counters(id, &after) && after.turns == glance->counters.turns)
        return true;
    g_clear_pointer(&ret->stack, g_free);
    return false;
}
