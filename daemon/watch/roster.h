/* Which processes are watched: found by selectors, followed through forks, dropped after exit. */
#pragma once

#include "watch/state.h"

#define ROSTER_PROCESSES_MAX 4096

/* Adds the processes that a new watch selects now. Fails if its --pid cannot be watched. */
bool roster_enroll(struct recorder *recorder, struct watch *watch, GError **error);

/* Takes a watch off its processes. */
void roster_withdraw(struct recorder *recorder, const struct watch *watch);

/* A process that is new, or has a new program or name, may now match a selector. */
void roster_reconsider(struct recorder *recorder, uint32_t pid, uint64_t time_ns);

/* Returns the child if it is watched. Hearing of one fork twice is harmless. */
struct process *roster_note_fork(struct recorder *recorder, uint32_t parent_pid, uint32_t pid,
                                 uint64_t time_ns);

void roster_note_exit(struct recorder *recorder, struct process *process, struct thread *thread,
                      uint64_t time_ns);

/* Call once the markers of this poll are read. */
void roster_reap(struct recorder *recorder, struct process *process);

/* Looks for processes that no record announced, forgets old ones, and repairs gaps. */
void roster_maintain(struct recorder *recorder);
