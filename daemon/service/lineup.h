/* The watches that the configuration has started. */
#pragma once

#include "config/config.h"

struct lineup;

/* A watch of the configuration that could not be started. */
struct failed_watch {
    const char *name;
    const struct watch_options *options;
    const char *reason;
};

/* Free it after the recorder, which completes what is still starting. */
struct lineup *lineup_new(struct recorder *recorder, struct notice_sink notices);
void lineup_free(struct lineup *lineup);

/* Stops, starts and restarts watches to match `config`, and does not touch one that is unchanged.
 * A client's watch of the same name is replaced. Completes once all have started or failed, with
 * the first failure. */
void lineup_apply(struct lineup *lineup, const struct config *config, struct completion applied);

/* Stops any watch. One of the configuration comes back at the next reload. */
bool lineup_unwatch(struct lineup *lineup, const char *name, GError **error);

/* Frees the name of a failed watch for a client. */
void lineup_forget_failure(struct lineup *lineup, const char *name);

/* struct failed_watch. Holds until the event loop runs again. */
GArray *lineup_failures(const struct lineup *lineup);
