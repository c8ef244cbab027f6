/* Finding new threads and processes. The kernel hands out ids in order and tells the latest, so the
 * cost follows how many are made, not how many there are. */
#pragma once

#include "capture/unprivileged/state.h"

struct newcomers *newcomers_new(void);
void newcomers_free(struct newcomers *newcomers);

/* Does a bounded amount of work. True if more is waiting. */
bool newcomers_find(struct poller *poller);
