/* Durations counted in buckets a few percent wide, from a microsecond to hours. */
#pragma once

#include <stdint.h>

#include "capture/buckets.h"

struct histogram {
    uint64_t count;
    uint64_t sum_ns;
    uint64_t worst_ns;
    uint64_t buckets[DURATION_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t duration_ns);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* Halves every count, so that old durations fade. */
void histogram_halve(struct histogram *histogram);

/* The duration that `percent` of the counted ones do not exceed; 0 if none were counted. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);

/* How many took at most `limit_ns`, to within a bucket. */
uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t limit_ns);
