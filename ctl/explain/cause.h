/* The words in which time is accounted for. docs/causes.md explains each. */
#pragma once

#include <stdbool.h>

enum thread_state {
    STATE_UNKNOWN,
    STATE_RUNNING,
    STATE_RUNNABLE,
    STATE_BLOCKED,
    STATE_STOPPED,
    THREAD_STATES
};

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_COMPUTE,
    CAUSE_KERNEL,
    CAUSE_LOCK,
    CAUSE_SLEEP,
    CAUSE_DISK,
    CAUSE_PEER,
    CAUSE_CHILD,
    CAUSE_DEVICE,
    CAUSE_PAGE_FAULT,
    CAUSE_MEMORY,
    CAUSE_KERNEL_LOCK,
    CAUSE_PREEMPTED,
    CAUSE_THROTTLED,
    CAUSE_STOPPED,
    CAUSE_INTERRUPT,
    CAUSE_STEAL,
    CAUSES
};

const char *thread_state_name(enum thread_state state);
const char *cause_name(enum cause cause);

/* Ignores letter case, '-' and '_'. */
bool cause_from_name(const char *name, enum cause *ret);

/* Whether it strikes a thread wherever it happens to be, so that the stack explains nothing. */
bool cause_is_external(enum cause cause);
