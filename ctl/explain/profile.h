/* A thread's time over some intervals, added up by state, by cause and by stack. */
#pragma once

#include "explain/history.h"

/* The time spent in one stack, in one state, for one cause. */
struct share {
    const struct stack *stack; /* NULL for time that has none */
    enum thread_state state;
    enum cause cause;
    uint64_t ns;
    const struct segment *longest; /* the one that added most */
    uint64_t longest_ns;
};

/* Each of the two arrays adds up to total_ns; the shares lack only the time of STATE_UNKNOWN. */
struct profile {
    uint64_t total_ns;
    uint64_t state_ns[THREAD_STATES];
    uint64_t cause_ns[CAUSES];
    uint64_t waits[CAUSES]; /* how many stays off the CPU there were */
    GPtrArray *shares;      /* struct share *, largest first */
};

/* The intervals must not overlap. The profile points into the timeline. */
struct profile *profile_new(const struct timeline *timeline, const struct interval *intervals,
                            size_t count);
void profile_free(struct profile *profile);
DEFINE_AUTO(profile)

/* Turns totals into means over `count` frames. They then add up only to within rounding. */
void profile_average(struct profile *profile, uint64_t count);
