/* Sharing out perf events, and so descriptors and locked memory, among the followed threads. */
#pragma once

#include "capture/unprivileged/followed.h"

/* Gives the thread the events that its rank and plan call for, if need be those of a lesser one.
 * Does nothing for the proc source. */
void allotment_update(struct poller *poller, struct followed *followed, enum rank rank,
                      uint64_t now_ns);

void allotment_drain(struct poller *poller, struct followed *followed, bool keeps_samples);

uint64_t allotment_bytes(const struct poller *poller);
