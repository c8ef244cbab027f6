/* Tells on standard error what long work is at, and afterwards where the time went. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/auto.h"

struct progress;

struct progress *progress_new(void);
void progress_free(struct progress *progress);
DEFINE_AUTO(progress)

/* Ends the step before. This one is number `position` of `count`; both are 0 for a lone step. */
void progress_begin(struct progress *progress, const char *action, const char *subject,
                    size_t position, size_t count);

/* Shows the step, once the work has taken a second: in place on a terminal, otherwise as a line
 * now and then. `files` is how many the step has been through, or 0. */
void progress_show(struct progress *progress, size_t files);

void progress_end(struct progress *progress, bool print_timings);
