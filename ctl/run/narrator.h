/* What `spikectl run` prints: verdicts on standard output, all else on standard error. */
#pragma once

#include "common/auto.h"
#include "common/json.h"

struct narrator;

/* Keeps `store`. With `json`, a verdict is one object on one line. */
struct narrator *narrator_new(const char *store, bool json);
void narrator_free(struct narrator *narrator);
DEFINE_AUTO(narrator)

/* `verdict` is "" for a snapshot that is not finalized. */
void narrate_spike(struct narrator *narrator, const char *id, const char *verdict);

/* Says each thing once. */
void narrate_notice(struct narrator *narrator, const char *text);

/* `status` is the daemon's, which has one watch. */
void narrate_start(const char *subject, json_object *status);
void narrate_health(struct narrator *narrator, json_object *status);
void narrate_end(struct narrator *narrator, json_object *status);
