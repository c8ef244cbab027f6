/* Runs retention on a thread of its own, when asked and when a snapshot grows too old. */
#pragma once

#include "store/store.h"

struct janitor;

/* Gets each snapshot that the first sweep finds unfinalized and not deferred, oldest first. */
typedef void (*janitor_found)(void *user, const char *id);

/* Starts the first sweep. NULL with an error. */
struct janitor *janitor_new(sd_event *event, const struct store_setup *setup, janitor_found found,
                            void *user, GError **error);
void janitor_free(struct janitor *janitor);

/* Requests that come during a sweep, or shortly after it, are served by one more. */
void janitor_sweep(struct janitor *janitor, const struct store_limits *limits);

/* Sets `stored` and `bytes` to what the last sweep left. */
void janitor_report(const struct janitor *janitor, struct store_status *status);
