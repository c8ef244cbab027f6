/* The watched processes and their threads. Nothing announces a change, so each is polled. */
#pragma once

#include "capture/unprivileged/state.h"

/* NULL with an error if the process is gone, or not this user's to read. */
struct target *targets_add(struct poller *poller, uint32_t pid, const struct process_plan *plan,
                           GError **error);
void targets_remove(struct poller *poller, struct target *target);

/* Follows a watched process into a child that has just been found. */
void targets_add_child(struct poller *poller, const struct target *parent, uint32_t pid);

/* Writes a THREAD record if the thread is new or `is_census`; or else a RENAME if one is due. */
void targets_note_thread(struct poller *poller, struct target *target,
                         const struct known_thread *seen, bool is_census);
void targets_note_name(struct poller *poller, struct target *target, uint32_t tid,
                       const char *name);
void targets_note_exit(struct poller *poller, struct target *target, uint32_t tid);

/* The id of the thread that sees itself as `inner_tid`, even if it is too new to be known; or 0. */
uint32_t targets_find_thread(struct poller *poller, struct target *target, uint32_t inner_tid);

struct known_thread known_thread_of(uint32_t tid, const struct task_status *status);

/* Reads a thread for targets_note_thread(). False if it has ended. Safe on any thread. */
bool known_thread_read(struct task_id id, struct known_thread *ret);

/* Has them listed once for a late span: no poll sees a library replaced by one of the same size. */
void target_doubt_mappings(struct target *target, uint64_t since_ns);

/* Whether it has lately started or got new code. */
bool target_is_young(const struct target *target, uint64_t now_ns);

/* Polls those that are due. Returns when the next one is. */
uint64_t targets_poll(struct poller *poller);
