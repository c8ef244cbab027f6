/* What the name of a kernel function says about a stack that holds it. */
#pragma once

#include "snapshot/snapshot.h"

enum kernel_hint {
    HINT_NAMED = 1 << 0,    /* the function is known at all */
    HINT_TRACING = 1 << 1,  /* the machinery that took the stack */
    HINT_PLUMBING = 1 << 2, /* how every wait goes to sleep */
    HINT_INTERRUPT = 1 << 3,
    HINT_SOFTIRQ = 1 << 4,
    HINT_OWN_SOFTIRQ = 1 << 5, /* the task runs pending softirqs on its way out of a section */
    HINT_LOOPBACK = 1 << 6,
    HINT_RETURNING = 1 << 7, /* on the way back to user mode: how it came in no longer matters */
    HINT_TIMER = 1 << 8,
    HINT_CHILD_EXIT = 1 << 9,
    HINT_STOP = 1 << 10,
    HINT_THROTTLE = 1 << 11,
    HINT_RECLAIM = 1 << 12,
    HINT_FAULT = 1 << 13,
    HINT_KERNEL_LOCK = 1 << 14,
    HINT_RCU = 1 << 15,
    HINT_MEMORY_MAP = 1 << 16, /* takes mmap_lock */
    HINT_IOCTL = 1 << 17,
    HINT_FUTEX = 1 << 18,
    HINT_FILE_LOCK = 1 << 19,
    HINT_SLEEP = 1 << 20,
    HINT_FILE_SYSTEM = 1 << 21,
    HINT_PIPE = 1 << 22,
    HINT_SOCKET = 1 << 23,
    HINT_POLL = 1 << 24,
    HINT_OTHER_PEER = 1 << 25,
    HINT_CHILD = 1 << 26,
};

/* A set of enum kernel_hint. Covers Linux 6.1 to 7.3 on x86-64 and arm64. */
unsigned kernel_name_hints(const char *name);

/* The index of the innermost kernel frame of `record` that is not the tracing machinery's. */
size_t kernel_stack_begin(const struct snapshot *snapshot, const struct record *record);
