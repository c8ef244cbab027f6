#include "watch/budget.h"

#include <glib.h>

#include "common/clock.h"

/* Code, libraries, thread stacks and the kernel's symbols. */
#define PROGRAM_BYTES (13U << 20)
#define RING_BYTES_MIN (1U << 20)
#define BUFFER_BYTES_MAX (64U << 20)
#define PART_BYTES_CAP (16U << 20)

/* One spike is a burst of work; only a lasting excess counts. */
#define READINGS_TO_LOWER 3
#define READINGS_TO_RAISE 30

uint64_t budget_buffer_bytes(uint64_t memory_bytes) {
    return MIN(memory_bytes / 16, BUFFER_BYTES_MAX);
}

size_t budget_part_bytes(uint64_t memory_bytes) {
    return MIN(memory_bytes / 32, PART_BYTES_CAP);
}

/* A fifth is left for a window being cut and those that wait to be written. */
static uint64_t spare_bytes(uint64_t memory_bytes, uint64_t committed_bytes) {
    return minus_or_zero(memory_bytes - memory_bytes / 5, PROGRAM_BYTES + committed_bytes);
}

size_t budget_ring_bytes(uint64_t memory_bytes, uint64_t committed_bytes) {
    return MAX(spare_bytes(memory_bytes, committed_bytes), RING_BYTES_MIN);
}

bool budget_is_exceeded(uint64_t memory_bytes, uint64_t committed_bytes) {
    return spare_bytes(memory_bytes, committed_bytes) < RING_BYTES_MIN;
}

bool cpu_budget_update(struct cpu_budget *budget, uint64_t limit_percent, uint64_t spent_ns,
                       uint64_t now_ns) {
    if (budget->read_ns && now_ns > budget->read_ns)
        budget->percent = 100.0 * (double)minus_or_zero(spent_ns, budget->spent_ns) /
                          (double)(now_ns - budget->read_ns);
    budget->read_ns = now_ns;
    budget->spent_ns = spent_ns;

    bool is_over = limit_percent && budget->percent > (double)limit_percent;
    bool is_well_under = !limit_percent || budget->percent < (double)limit_percent / 3;
    budget->readings_over = is_over ? budget->readings_over + 1 : 0;
    budget->readings_well_under = is_well_under ? budget->readings_well_under + 1 : 0;

    enum detail before = budget->detail;
    if (budget->readings_over >= READINGS_TO_LOWER && budget->detail < DETAIL_MINIMAL)
        budget->detail++;
    else if (budget->readings_well_under >= READINGS_TO_RAISE && budget->detail > DETAIL_FULL)
        budget->detail--;
    if (budget->detail == before)
        return false;
    budget->readings_over = 0;
    budget->readings_well_under = 0;
    return true;
}
