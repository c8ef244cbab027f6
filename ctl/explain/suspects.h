/* One step of the chain: the threads that a thread's lost time can be put down to. */
#pragma once

#include "explain/chain.h"
#include "explain/witnesses.h"

struct suspect {
    enum relation relation;
    struct task_ref task;
    const struct record *act; /* its WAKE or SIGNAL, or NULL */
    uint64_t act_ns;          /* of the wait that `act` belongs to, which is the longest */
    uint64_t ns;
    uint64_t in_place_ns; /* the part of `ns` with the finding's stack */
    unsigned handovers;   /* waits that timed out, after which it woke the thread */
    GArray *intervals;    /* struct interval: when it was waited for, in order */
};

/* A struct suspect * for each thread behind the time that `thread` lost to the finding's cause in
 * `intervals`, the likeliest first. Empty where the evidence names nobody. */
GPtrArray *suspects_find(const struct witnesses *witnesses, const struct timeline *thread,
                         const GArray *intervals, const struct finding *finding);

struct task_ref task_of_timeline(const struct timeline *timeline);
