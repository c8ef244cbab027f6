/* Telling silence from blindness, from one watch of the daemon's status. */
#pragma once

#include "common/json.h"

/* The first watch of a status, or NULL. */
json_object *health_first_watch(json_object *status);

/* How many frames, tasks, calls and turns the watch has timed. */
uint64_t health_spans_timed(json_object *watch);

bool health_starts_paused(json_object *watch);

/* Whether its function or USDT probe timed nothing, for a reason among its problems. */
bool health_probe_failed(json_object *watch);

/* Why the watch cannot be catching spikes, with the remedy. NULL if it can. */
const char *health_blindness(json_object *watch);

/* The same for a watch that may have been paused or have ended since: why it never could. */
const char *health_nothing_seen(json_object *watch);
