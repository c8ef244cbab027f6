/* The durations that the capture source counts by itself, carried over into the series. */
#pragma once

#include "watch/state.h"

/* The counter for this trigger, name and set of watches, made if need be; 0 if none is free. */
uint8_t counters_find(struct recorder *recorder, uint64_t watches, enum trigger_kind trigger,
                      const char *name);

/* Frees those of one watch. */
void counters_release(struct recorder *recorder, uint64_t watch_bit);

void counters_collect(struct recorder *recorder);
