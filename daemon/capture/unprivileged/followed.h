/* The few threads whose time is recorded. Each costs reads of /proc at every look and, with perf,
 * two descriptors and locked memory, so the more important ones displace the others. */
#pragma once

#include "capture/unprivileged/state.h"

enum rank {
    RANK_CONTEXT, /* busy, or one of a small process */
    RANK_FOCUS,   /* sets markers, or was chosen */
    RANK_HOLDER,  /* holds a lock that a more important one waits for */
    RANK_LATE,
};

static inline enum rank known_thread_rank(const struct known_thread *thread) {
    return thread->plan.flags || thread->plan.muted_address ? RANK_FOCUS : RANK_CONTEXT;
}

/* Follows the thread if there is room at its rank. The last two ranks lapse unless repeated. */
void followed_offer(struct poller *poller, struct target *target, uint32_t tid, enum rank rank);

/* Writes what is left of its time. */
void followed_drop(struct poller *poller, uint32_t tid);

/* Looks at those that are due, or at all that matter now. Returns when the next one is due. */
uint64_t followed_look(struct poller *poller, bool catches_up);

/* Reports where the thread is now. False if it is not followed, or its stack has yet to be read. */
bool followed_report(struct poller *poller, uint32_t tid);

uint64_t followed_buffer_bytes(const struct poller *poller);
