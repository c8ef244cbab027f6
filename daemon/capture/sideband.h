/* Mappings, forks, execs and renames, as perf events report them. Events come from several CPUs,
 * so they are queued and delivered in order of time. */
#pragma once

#include <linux/perf_event.h>

#include "capture/capture.h"

/* Asks an event for these records. Its records other than samples must end in their time. */
void sideband_request(struct perf_event_attr *attributes);

struct sideband;

/* With `names_threads` false, only a process's first thread gets RENAME records. */
struct sideband *sideband_new(bool names_threads);
void sideband_free(struct sideband *sideband);

/* Queues a FORK, EXEC, RENAME or MAPPING record if `event` makes one. */
void sideband_add(struct sideband *sideband, const struct perf_event_header *event);

/* Delivers what happened up to `until_ns`, a time read before the buffers were drained. */
void sideband_deliver(struct sideband *sideband, uint64_t until_ns,
                      const struct capture_sink *sink);

/* How often the kernel said that it had dropped events. */
uint64_t sideband_gaps(const struct sideband *sideband);
