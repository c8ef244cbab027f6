/* Work whose amount does not depend on the CPU's speed, which varies more than a tool costs. */
#pragma once

#include "workload.h"

#define GAP_NS 500

/* Reads the clock until it has had the CPU to itself for that long, and returns the exact time. A
 * gap between two readings is time that an interrupt or another task took, and does not count. */
ALWAYS_INLINE uint64_t work_for_ns(uint64_t wanted_ns) {
    uint64_t own_ns = 0;
    for (uint64_t last_ns = now_ns(); own_ns < wanted_ns;) {
        uint64_t step_ns = now_ns() - last_ns;
        last_ns += step_ns;
        own_ns += step_ns < GAP_NS ? step_ns : 0;
    }
    return own_ns;
}
