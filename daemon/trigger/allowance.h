/* A rate limit that allows a burst. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero is a full allowance. */
struct allowance {
    uint64_t full_at_ns; /* when everything spent has been earned back */
};

/* Spends one of `burst`; one is earned back each `interval_ns`. False if none is left. */
static inline bool allowance_spend(struct allowance *allowance, uint64_t burst,
                                   uint64_t interval_ns, uint64_t now_ns) {
    uint64_t owed_ns = allowance->full_at_ns > now_ns ? allowance->full_at_ns - now_ns : 0;
    if (owed_ns + interval_ns > burst * interval_ns)
        return false;
    allowance->full_at_ns = now_ns + owed_ns + interval_ns;
    return true;
}
