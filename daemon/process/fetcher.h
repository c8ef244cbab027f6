/* Filling in a process from /proc and from its files, off the event loop. Each job counts in the
 * process's `pending_jobs` until its result is in place. */
#pragma once

#include <systemd/sd-event.h>

#include "process/process.h"

struct fetcher;

/* Calls `fetched` on the event loop after each job. NULL with an error. */
struct fetcher *fetcher_new(sd_event *event, void (*fetched)(void *user), void *user,
                            GError **error);
void fetcher_free(struct fetcher *fetcher);

/* Reads the whole list, and then the files that are new in it. */
void fetch_mappings(struct fetcher *fetcher, struct process *process, uint64_t now_ns);

void fetch_region(struct fetcher *fetcher, struct process *process, struct region *region,
                  uint64_t now_ns);

/* Does nothing unless the process has generated code. */
void fetch_perf_map(struct fetcher *fetcher, struct process *process, uint64_t now_ns);

/* Looks for marker channels if the process `wants_search`, but never so often that a process with
 * many descriptors keeps a thread busy. Call it again until it no longer does. */
void fetch_channels(struct fetcher *fetcher, struct process *process, uint64_t now_ns);

/* How many files could not be held open because too many are. */
uint64_t fetcher_refused_files(const struct fetcher *fetcher);
