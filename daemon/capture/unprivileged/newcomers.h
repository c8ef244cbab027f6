/* Finding new threads and processes. The kernel hands out ids in order and tells the latest, so the
 * cost follows how many are made, not how many there are. */
#pragma once

#include "capture/unprivileged/state.h"

struct newcomers *newcomers_new(void);
void newcomers_free(struct newcomers *newcomers);

/* Does a bounded amount of work, if any is due. */
void newcomers_find(struct poller *poller);

/* When it wants to go on with ids that are waiting; UINT64_MAX if none are. */
uint64_t newcomers_due_ns(const struct newcomers *newcomers);
