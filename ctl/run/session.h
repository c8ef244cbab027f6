/* One `spikectl run`, from the start of its daemon to the last verdict. */
#pragma once

#include "contract/options.h"

/* What its watch is called, for `pause`, `resume` and `dump`. */
#define SESSION_WATCH "run"

struct session_request {
    char **command; /* NULL to watch what the options select */
    const struct watch_options *options;
    const char *store;
    const char *socket_path; /* NULL for a temporary one */
    bool json;
};

/* Returns the exit status, which is the command's once that has started. The one exception is
 * 1 in place of 0 when a probe's symbol never turned up. */
int session_run(const struct session_request *request, GError **error);
