/* The recent past, in bounded memory.
 *
 * Each focus thread has a lane of its own. The other threads of a group of processes share one,
 * and their tasks and notes another. When memory runs out, focus lanes keep at least half of it,
 * and on each side the largest lane gives up its oldest records. So a noisy thread evicts only its
 * own past. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/auto.h"
#include "contract/record.h"

enum lane_kind {
    LANE_FOCUS,
    LANE_CONTEXT,
    LANE_DETAIL,
};

struct ring;

struct ring *ring_new(size_t limit_bytes);
void ring_free(struct ring *ring);
DEFINE_AUTO(ring)

void ring_set_limit(struct ring *ring, size_t limit_bytes);
size_t ring_limit(const struct ring *ring);
size_t ring_used(const struct ring *ring);

/* Copies the record. `group` is the watches of its process. When there are too many focus threads
 * for a lane each, the rest share one. */
void ring_add(struct ring *ring, const struct record *record, enum lane_kind kind, uint64_t group);

/* Frees what is older than `horizon_ns`, except in the lanes of focus threads that are active. */
void ring_expire(struct ring *ring, uint64_t horizon_ns);

/* The records of the groups that overlap `watches`, from about `since_ns` on, in no particular
 * order. They hold until the ring is changed. See segment_next() for their user stacks. */
GPtrArray *ring_collect(const struct ring *ring, uint64_t watches, uint64_t since_ns);

/* The time from which every focus lane of these watches is whole, or else every lane; 0 if the
 * ring has nothing of theirs. */
uint64_t ring_history_start_ns(const struct ring *ring, uint64_t watches);

/* At least this many records of `tid`, or of the context of `watches`, that were made after
 * `since_ns` have been evicted. */
uint64_t ring_evicted_since(const struct ring *ring, uint64_t watches, uint32_t tid,
                            uint64_t since_ns);
