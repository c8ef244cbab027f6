/* The watches that the configuration has started. Those of clients are not its business. */
#pragma once

#include "config/config.h"

struct roster;

/* A watch of the configuration that could not be started. */
struct failed_watch {
    const char *name;
    const struct watch_options *options;
    const char *reason;
};

/* Free it after the recorder, which completes what is still starting. */
struct roster *roster_new(struct recorder *recorder, struct notice_sink notices);
void roster_free(struct roster *roster);

/* Stops, starts and restarts watches to match `config`, and does not touch one that is unchanged.
 * Completes once all have started or failed, with the first failure. */
void roster_apply(struct roster *roster, const struct config *config, struct completion applied);

/* Stops any watch. One of the configuration comes back at the next reload. */
bool roster_unwatch(struct roster *roster, const char *name, GError **error);

/* Frees the name of a failed watch for a client. */
void roster_forget_failure(struct roster *roster, const char *name);

/* struct failed_watch. Holds until the event loop runs again. */
GArray *roster_failures(const struct roster *roster);
