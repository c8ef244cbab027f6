/* How a timeline is made: layer by layer, the strongest evidence first. Each layer only fills the
 * gaps that earlier ones left, so contradictory records cannot count a moment twice. */
#pragma once

#include "explain/history.h"

GArray *segments_new(void);

/* Adds the parts of `layer` that `segments` does not cover yet. Reorders `layer`. */
void segments_underlay(GArray *segments, GArray *layer);

/* The layers, in the order in which they are applied. */
void timeline_add_waits(struct timeline *timeline, const struct history *history);
void timeline_add_steal(struct timeline *timeline);
void timeline_add_runs(struct timeline *timeline, const GPtrArray *wakes_by_it);
void timeline_add_tallies(struct timeline *timeline, const struct window_info *info);

/* Splits the running time among the samples that stand for it. */
void timeline_apply_samples(struct timeline *timeline, const struct history *history);

/* Tells timed futex waits that were sleeps from those that were tries for a lock. */
void timeline_judge_timed_waits(struct timeline *timeline, const struct history *history);

/* The record's user stack if it has a frame, else NULL. */
const struct stack *usable_stack(const struct snapshot *snapshot, const struct record *record);
