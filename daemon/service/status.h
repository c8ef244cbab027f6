/* Everything that the daemon says about itself, at one moment. Holds until the event loop runs
 * again. */
#pragma once

#include "service/lineup.h"
#include "service/usage.h"

struct status {
    uint64_t now_ns;
    uint64_t uptime_ns;
    struct recorder_limits limits;
    struct usage usage;
    struct store_status store;
    struct recorder_status *recorder;
    GArray *failures; /* struct failed_watch */
    uint64_t hook_failures;
    const char *config_error; /* why the last reload was refused, or NULL */
};

void status_free(struct status *status);
DEFINE_AUTO(status)

const char *watch_state_name(enum watch_state state);
const char *detail_name(enum detail detail);

/* The answer to the bus method Status. */
json_object *status_to_json(const struct status *status);
