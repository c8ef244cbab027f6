/* The perf events on one thread: samples of its own code, and its context switches. They ask for
 * nothing that perf_event_paranoid 2 forbids, and no other thread inherits them. */
#pragma once

#include "capture/plan.h"
#include "capture/unprivileged/trail.h"

/* An event on the daemon itself, which shows that events are allowed. While it stays open the
 * kernel keeps its hooks in place, so that opening another takes no time. -1 with an error. */
int thread_events_try(GError **error);

struct thread_events;

/* Makes do with less than `ring_bytes` if locked memory is short. NULL with errno set. */
struct thread_events *thread_events_open(struct task_id id, const struct process_rules *rules,
                                         uint64_t period_ns, size_t ring_bytes);
void thread_events_free(struct thread_events *events);

size_t thread_events_bytes(const struct thread_events *events);

/* Switches go to the trail, and samples to its outbox unless `plan` is NULL. Returns how many
 * samples were lost. */
uint64_t thread_events_drain(struct thread_events *events, struct trail *trail,
                             const struct process_plan *plan, uint64_t main_stack_top);
