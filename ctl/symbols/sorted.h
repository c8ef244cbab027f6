/* Arrays whose elements start with a uint64_t, and are in order of it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* For sorting them. */
static inline int by_leading_number(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* How many elements start with a number that is at most `limit`. */
static inline size_t count_up_to(const void *elements, size_t count, size_t element_size,
                                 uint64_t limit) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)elements + middle * element_size) <= limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
