/* Pairs the begins and ends of tasks. Nested ones form a stack on each thread. Loose ones
 * (overlapped tasks, regions and events) are known by kind and id, and end in any order. */
#pragma once

#include "collector/names.h"
#include "collector/threads.h"

#pragma GCC visibility push(hidden)

/* As a time: the moment of the call. A task begun at any other time is not seen until it ends. */
#define TASK_NOW 0

void task_push(const struct name *name, uint64_t time_ns);
void task_pop(uint64_t time_ns);

/* Beginning an id that the thread has open drops the earlier task. Any thread may end one. */
void task_begin_loose(enum span_kind kind, uint64_t id, const struct name *name, uint64_t time_ns);
void task_end_loose(enum span_kind kind, uint64_t id, uint64_t time_ns);

/* An event need not end. Until one of its name has, each start counts as a point in time too. */
void task_start_event(struct name *name);
void task_end_event(struct name *name);

/* Forgets the tasks of an exiting thread. */
void tasks_discard(struct thread *thread);

#pragma GCC visibility pop
