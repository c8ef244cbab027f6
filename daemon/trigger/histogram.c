#include "trigger/histogram.h"

#include <glib.h>

void histogram_add(struct histogram *histogram, uint64_t duration_ns) {
    histogram->count++;
    histogram->sum_ns += duration_ns;
    histogram->worst_ns = MAX(histogram->worst_ns, duration_ns);
    histogram->buckets[duration_bucket(duration_ns)]++;
}

void histogram_merge(struct histogram *into, const struct histogram *from) {
    into->count += from->count;
    into->sum_ns += from->sum_ns;
    into->worst_ns = MAX(into->worst_ns, from->worst_ns);
    for (unsigned i = 0; i < DURATION_BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
}

void histogram_halve(struct histogram *histogram) {
    histogram->count = 0;
    histogram->sum_ns /= 2;
    for (unsigned i = 0; i < DURATION_BUCKETS; i++) {
        histogram->buckets[i] /= 2;
        histogram->count += histogram->buckets[i];
    }
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent) {
    uint64_t rank = MAX((histogram->count * percent + 99) / 100, 1);
    for (unsigned i = 0; i < DURATION_BUCKETS; i++) {
        if (rank > histogram->buckets[i]) {
            rank -= histogram->buckets[i];
            continue;
        }
        double share = ((double)rank - 0.5) / (double)histogram->buckets[i];
        double width_ns = (double)(bucket_floor_ns(i + 1) - bucket_floor_ns(i));
        return MIN(bucket_floor_ns(i) + (uint64_t)(share * width_ns), histogram->worst_ns);
    }
    return 0;
}

uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t limit_ns) {
    uint64_t count = 0;
    for (unsigned i = 0; i <= duration_bucket(limit_ns); i++)
        count += histogram->buckets[i];
    return count;
}
