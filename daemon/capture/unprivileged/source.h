/* The capture sources that need no privilege. Both poll /proc; perf adds CPU samples and context
 * switches for the threads that matter. */
#pragma once

#include "capture/capture.h"

/* `choice` is CAPTURE_PERF or CAPTURE_PROC. `advice` says how to get a better source, and ends
 * the source's limits. */
struct capture *unprivileged_source_open(enum capture_choice choice,
                                         const struct capture_request *request, const char *advice,
                                         GError **error);
