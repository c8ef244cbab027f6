/* x86-64: registers, system call numbers and code addresses. */
#pragma once

#include <stdint.h>

#define ARCH_NAME "x86_64"

/* DWARF numbers. */
enum {
    ARCH_REGISTER_FP = 6,
    ARCH_REGISTER_SP = 7,
    ARCH_REGISTER_IP = 16,
    ARCH_REGISTERS = 17,
};

/* The registers that hold a system call's arguments. */
#define ARCH_SYSCALL_REGISTERS \
    { 5, 4, 1, 10, 8, 9 }
/* For each register, its number in perf events. */
#define ARCH_PERF_REGISTERS \
    { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 }

/* Bytes below the stack pointer that a function may use. */
#define ARCH_RED_ZONE 128
/* A call pushes its return address. */
#define ARCH_RETURN_ADDRESS_ON_STACK 1

enum {
    ARCH_SYS_POLL = 7,
    ARCH_SYS_SELECT = 23,
    ARCH_SYS_FUTEX = 202,
    ARCH_SYS_RESTART = 219,
    ARCH_SYS_EPOLL_WAIT = 232,
    ARCH_SYS_PSELECT = 270,
    ARCH_SYS_PPOLL = 271,
    ARCH_SYS_EPOLL_PWAIT = 281,
    ARCH_SYS_IO_URING_ENTER = 426,
    ARCH_SYS_EPOLL_PWAIT2 = 441,
};

/* The calls above that wait for events. Kprobes on them go through ftrace, with no trap. */
#define ARCH_PROBED_EVENT_WAITS                                                             \
    {                                                                                       \
        "epoll_wait", "epoll_pwait", "epoll_pwait2", "poll", "ppoll", "select", "pselect6", \
            "io_uring_enter", "restart_syscall", NULL                                       \
    }

/* The address that a saved return address stands for. */
static inline uint64_t arch_code_address(uint64_t value) {
    return value;
}

#ifdef __bpf__
struct pt_regs {
    uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    uint64_t orig_ax, ip, cs, flags, sp, ss;
};

struct thread_struct {
    unsigned long fsbase;
} __attribute__((preserve_access_index));

#define ARCH_THREAD_POINTER(task) ((task)->thread.fsbase)
#define ARCH_SP(regs) ((regs)->sp)
#define ARCH_IP(regs) ((regs)->ip)
#define ARCH_LINK_REGISTER(regs) 0
#define ARCH_SYSCALL(regs) ((int32_t)(regs)->orig_ax)
#define ARCH_ARGUMENT0(regs) ((regs)->di)
#define ARCH_ARGUMENT1(regs) ((regs)->si)
#define ARCH_ARGUMENT2(regs) ((regs)->dx)
#define ARCH_ARGUMENT3(regs) ((regs)->r10)

static inline __attribute__((always_inline)) void arch_copy_registers(uint64_t *to,
                                                                      const struct pt_regs *regs) {
    to[0] = regs->ax;
    to[1] = regs->dx;
    to[2] = regs->cx;
    to[3] = regs->bx;
    to[4] = regs->si;
    to[5] = regs->di;
    to[6] = regs->bp;
    to[7] = regs->sp;
    to[8] = regs->r8;
    to[9] = regs->r9;
    to[10] = regs->r10;
    to[11] = regs->r11;
    to[12] = regs->r12;
    to[13] = regs->r13;
    to[14] = regs->r14;
    to[15] = regs->r15;
    to[16] = regs->ip;
}
#endif
