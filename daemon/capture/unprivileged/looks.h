/* When the followed threads are looked at, and what is read of them. */
#pragma once

#include "capture/unprivileged/state.h"

/* Looks at those that are due; with `catches_up`, the important ones are due sooner. Returns when
 * the next one is. */
uint64_t looks_take(struct poller *poller, bool catches_up);

/* Reports where the thread is now. False if it is not followed, or its stack has yet to be read. */
bool looks_report(struct poller *poller, uint32_t tid);
