/* Telling the capture source what the watches need. Each call does nothing if nothing changed. */
#pragma once

#include "watch/state.h"

/* The sampling frequency and the hooks. */
bool plan_capture(struct recorder *recorder, GError **error);

/* Follows the watch's thresholds. */
void plan_watch(struct recorder *recorder, struct watch *watch);

bool plan_process(struct recorder *recorder, struct process *process, GError **error);
void plan_processes(struct recorder *recorder, uint64_t watches);

/* Call when its name or its process's watches change. */
void plan_thread(struct recorder *recorder, const struct process *process, struct thread *thread);

/* Puts a thread that runs marked spans in focus, and has the source check when they are late. */
void plan_marked_thread(struct recorder *recorder, const struct process *process,
                        struct thread *thread, enum trigger_kind trigger, uint64_t late_ns);

/* Undoes that, and plan_muting(). */
void plan_unmarked_thread(struct recorder *recorder, const struct process *process,
                          struct thread *thread);

void plan_muting(struct recorder *recorder, const struct process *process, struct thread *thread,
                 uint64_t muted_address);
