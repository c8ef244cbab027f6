/* A thread for calls that may block, so that the event loop never does. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <systemd/sd-event.h>

#include "common/auto.h"

struct worker;

/* `name` is the thread's. An idle worker causes no wake-ups. NULL with an error. */
struct worker *worker_new(sd_event *event, const char *name, GError **error);

/* Finishes the jobs that are queued, calling their `done` too. If one of them blocks for seconds,
 * the thread and its jobs are abandoned instead, so only call this on the way out. */
void worker_free(struct worker *worker);
DEFINE_AUTO(worker)

/* Calls `work` on the thread, then `done` (unless NULL) on the event loop. Jobs run in order. */
void worker_submit(struct worker *worker, void (*work)(void *job), void (*done)(void *job),
                   void *job);

/* Blocks until the queued jobs are done. False if one of them blocks for seconds. */
bool worker_drain(struct worker *worker);

/* Jobs whose `done` has not been called yet. */
size_t worker_backlog(const struct worker *worker);
