/* The buckets that durations are counted in, by the kernel programs and the daemon alike: eight
 * for each power of two, in units of 1,024 ns. */
#pragma once

#include <stdint.h>

#define DURATION_BUCKETS 256
#define BUCKET_UNIT_SHIFT 10
#define BUCKET_STEP_BITS 3

static inline uint32_t duration_bucket(uint64_t duration_ns) {
    uint64_t units = duration_ns >> BUCKET_UNIT_SHIFT;
    /* BPF has no instruction that counts leading zeros, and each branch costs the verifier. */
    uint64_t rest = units >> BUCKET_STEP_BITS;
    uint64_t octave = 0;
    for (uint64_t width = 32; width > 0; width /= 2) {
        uint64_t shift = ((0 - (rest >> width)) >> 63) * width;
        rest >>= shift;
        octave += shift;
    }
    uint64_t bucket = (octave << BUCKET_STEP_BITS) + (units >> octave);
    return bucket < DURATION_BUCKETS ? (uint32_t)bucket : DURATION_BUCKETS - 1;
}

/* The shortest duration in `bucket`. */
static inline uint64_t bucket_floor_ns(uint32_t bucket) {
    uint32_t octave = bucket >> BUCKET_STEP_BITS;
    octave -= octave > 0;
    return (uint64_t)(bucket - (octave << BUCKET_STEP_BITS)) << (octave + BUCKET_UNIT_SHIFT);
}
