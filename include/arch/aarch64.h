/* arm64: registers, system call numbers and pointer authentication. */
#pragma once

#include <stdint.h>

#define ARCH_NAME "aarch64"

/* DWARF numbers, which are also the kernel's order: x0 to x30, sp, pc. */
enum {
    ARCH_REGISTER_FP = 29,
    ARCH_REGISTER_LINK = 30,
    ARCH_REGISTER_SP = 31,
    ARCH_REGISTER_IP = 32,
    ARCH_REGISTERS = 33,
};

/* The registers that hold a system call's arguments. */
#define ARCH_SYSCALL_REGISTERS \
    { 0, 1, 2, 3, 4, 5 }
/* For each register, its number in perf events. */
#define ARCH_PERF_REGISTERS                                                                       \
    {                                                                                             \
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, \
            25, 26, 27, 28, 29, 30, 31, 32                                                        \
    }

/* Bytes below the stack pointer that a function may use. */
#define ARCH_RED_ZONE 0
/* A call leaves its return address in the link register. */
#define ARCH_RETURN_ADDRESS_ON_STACK 0

enum {
    ARCH_SYS_EPOLL_PWAIT = 22,
    ARCH_SYS_PSELECT = 72,
    ARCH_SYS_PPOLL = 73,
    ARCH_SYS_FUTEX = 98,
    ARCH_SYS_RESTART = 128,
    ARCH_SYS_IO_URING_ENTER = 426,
    ARCH_SYS_EPOLL_PWAIT2 = 441,
    /* arm64 lacks these. No call has such a number, and -1 means "not in a call". */
    ARCH_SYS_POLL = -2,
    ARCH_SYS_SELECT = -3,
    ARCH_SYS_EPOLL_WAIT = -4,
};

/* None: a kprobe traps here, which would slow every event loop on the host. */
#define ARCH_PROBED_EVENT_WAITS \
    { NULL }

/* The address that a saved return address stands for. Pointer authentication puts a signature in
 * the bits above the address, and Linux maps nothing beyond 48 bits unless a program asks it to. */
static inline uint64_t arch_code_address(uint64_t value) {
    return value & ((1ULL << 48) - 1);
}

#ifdef __bpf__
/* Only this start, user_pt_regs, is fixed. The context of a perf event has no more of it. */
struct pt_regs {
    uint64_t x[31], sp, pc, pstate;
};

struct pt_regs___in_kernel {
    uint64_t orig_x0;
    int32_t syscallno;
} __attribute__((preserve_access_index));

struct thread_struct {
    struct {
        unsigned long tp_value;
    } uw;
} __attribute__((preserve_access_index));

#define ARCH_THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#define ARCH_SP(regs) ((regs)->sp)
#define ARCH_IP(regs) ((regs)->pc)
#define ARCH_LINK_REGISTER(regs) ((regs)->x[ARCH_REGISTER_LINK])
#define ARCH_SYSCALL(regs) (((const struct pt_regs___in_kernel *)(regs))->syscallno)
/* The result of the call overwrites x0. */
#define ARCH_ARGUMENT0(regs) (((const struct pt_regs___in_kernel *)(regs))->orig_x0)
#define ARCH_ARGUMENT1(regs) ((regs)->x[1])
#define ARCH_ARGUMENT2(regs) ((regs)->x[2])
#define ARCH_ARGUMENT3(regs) ((regs)->x[3])

static inline __attribute__((always_inline)) void arch_copy_registers(uint64_t *to,
                                                                      const struct pt_regs *regs) {
#pragma unroll
    for (int i = 0; i < ARCH_REGISTER_SP; i++)
        to[i] = regs->x[i];
    to[ARCH_REGISTER_SP] = regs->sp;
    to[ARCH_REGISTER_IP] = regs->pc;
}
#endif
