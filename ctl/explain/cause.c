#include "explain/cause.h"

#include "common/text.h"

const char *thread_state_name(enum thread_state state) {
    static const char *const names[THREAD_STATES] = {
        [STATE_UNKNOWN] = "unknown", [STATE_RUNNING] = "running", [STATE_RUNNABLE] = "runnable",
        [STATE_BLOCKED] = "blocked", [STATE_STOPPED] = "stopped",
    };
    return names[state];
}

const char *cause_name(enum cause cause) {
    static const char *const names[CAUSES] = {
        [CAUSE_UNKNOWN] = "unknown",     [CAUSE_COMPUTE] = "compute",
        [CAUSE_KERNEL] = "kernel",       [CAUSE_LOCK] = "lock",
        [CAUSE_SLEEP] = "sleep",         [CAUSE_DISK] = "disk",
        [CAUSE_PEER] = "peer",           [CAUSE_CHILD] = "child",
        [CAUSE_DEVICE] = "device",       [CAUSE_PAGE_FAULT] = "page-fault",
        [CAUSE_MEMORY] = "memory",       [CAUSE_KERNEL_LOCK] = "kernel-lock",
        [CAUSE_PREEMPTED] = "preempted", [CAUSE_THROTTLED] = "throttled",
        [CAUSE_STOPPED] = "stopped",     [CAUSE_INTERRUPT] = "interrupt",
        [CAUSE_STEAL] = "steal",
    };
    return names[cause];
}

bool cause_from_name(const char *name, enum cause *ret) {
    for (enum cause cause = 0; cause < CAUSES; cause++) {
        if (text_same_key(name, cause_name(cause))) {
            *ret = cause;
            return true;
        }
    }
    return false;
}

bool cause_is_external(enum cause cause) {
    return cause == CAUSE_PREEMPTED || cause == CAUSE_THROTTLED || cause == CAUSE_STOPPED ||
           cause == CAUSE_INTERRUPT || cause == CAUSE_STEAL;
}
