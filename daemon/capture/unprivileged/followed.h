/* The few threads whose time is recorded. Each costs reads of /proc at every look and, with perf,
 * two descriptors and locked memory, so the more important ones displace the others. */
#pragma once

#include "capture/unprivileged/state.h"
#include "capture/unprivileged/trail.h"

enum rank {
    RANK_CONTEXT, /* busy, or one of a small process */
    RANK_FOCUS,   /* sets markers, or was chosen */
    RANK_HOLDER,  /* holds a lock that a more important one waits for */
    RANK_LATE,
};

struct followed {
    struct target *target;
    struct trail trail;
    uint64_t late_until_ns;
    uint64_t holder_until_ns;
    uint64_t active_ns;
    bool is_being_read;
    int counters_fd;

    struct thread_events *events; /* or NULL */
    uint64_t next_opening_ns;
    /* What the events were opened for. */
    bool has_focus_events;
    uint64_t frequency_hz;
    uint32_t stack_bytes;
    uint32_t flags;
};

static inline enum rank known_thread_rank(const struct known_thread *thread) {
    return thread->plan.flags || thread->plan.muted_address ? RANK_FOCUS : RANK_CONTEXT;
}

/* Follows the thread if there is room at its rank. The last two ranks lapse unless repeated. */
void followed_offer(struct poller *poller, struct target *target, uint32_t tid, enum rank rank);

/* Writes what is left of its time. */
void followed_drop(struct poller *poller, uint32_t tid);

/* NULL if it is not followed. */
struct followed *followed_find(const struct poller *poller, uint32_t tid);

enum rank followed_rank(const struct followed *followed, uint64_t now_ns);

/* Whether the plan and the CPU budget allow threads of this rank. */
bool rank_is_wanted(const struct poller *poller, const struct target *target, enum rank rank);

/* The least important one that gives way to `rank`, or NULL. */
struct followed *followed_find_lesser(const struct poller *poller, enum rank rank, bool with_events,
                                      uint64_t now_ns);
