/* The daemon's share of the host: how memory is divided, and when CPU use lowers the detail. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "capture/detail.h"

/* What the capture source may use for buffers. */
uint64_t budget_buffer_bytes(uint64_t memory_bytes);

/* How large each compressed part of a snapshot may be. */
size_t budget_part_bytes(uint64_t memory_bytes);

/* What is left for the ring once `committed_bytes` go to buffers and threads. */
size_t budget_ring_bytes(uint64_t memory_bytes, uint64_t committed_bytes);

/* Whether even the smallest ring does not fit. */
bool budget_is_exceeded(uint64_t memory_bytes, uint64_t committed_bytes);

/* All zero is a fresh one. */
struct cpu_budget {
    enum detail detail;
    double percent; /* of one core, between the last two readings */
    uint64_t read_ns;
    uint64_t spent_ns;
    unsigned readings_over;
    unsigned readings_well_under;
};

/* Takes a reading of all CPU time so far, about once a second. True if the detail changed. */
bool cpu_budget_update(struct cpu_budget *budget, uint64_t limit_percent, uint64_t spent_ns,
                       uint64_t now_ns);
