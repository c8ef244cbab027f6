/* Finding the marker channels of a process. May block; safe on any thread. */
#pragma once

#include "process/marker_reader.h"
#include "process/proc.h"

/* One for each copy of the collector that is loaded. */
#define CHANNELS_PER_PROCESS 4

/* A struct marker_reader for each. They are sought among its descriptors, and if none is there and
 * `reads_maps` is set, among its mappings: a program may close descriptors it does not know. */
GPtrArray *marker_search(int folder, const struct proc_identity *identity, bool reads_maps);
