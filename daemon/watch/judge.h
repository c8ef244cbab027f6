/* Holding spans against thresholds: late ones arm their watch, slow ones become spikes. */
#pragma once

#include "watch/state.h"

/* A frame, a task or a request for a snapshot, for each watch of the process. */
void judge_marked_span(struct recorder *recorder, struct process *process, struct thread *thread,
                       const struct record_span *span);

/* A span that the capture source has timed and counted. */
void judge_timed_span(struct recorder *recorder, struct watch *watch, struct process *process,
                      const struct thread *thread, const struct record_span *span);
