/* The recorder's heartbeat: capture runs from the first watch to the last, and is polled. */
#pragma once

#include "watch/state.h"

/* Opens the capture source, unless it is open. */
bool cycle_start(struct recorder *recorder, enum capture_choice choice, GError **error);

/* Closes it. No watch may be running. */
void cycle_stop(struct recorder *recorder);

/* Takes in all that has happened so far, and acts on it. */
void cycle_poll(struct recorder *recorder);

/* Cuts the watch's pending windows and lets go of its processes and probes. */
void cycle_retire(struct recorder *recorder, struct watch *watch);

/* Removes a watch that has failed or is no longer wanted. `error` answers whoever still waits. */
void cycle_remove(struct recorder *recorder, struct watch *watch, const GError *error);
