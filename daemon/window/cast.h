/* Which records of the ring bear on a spike. Thousands of threads that merely woke and slept
 * meanwhile do not. */
#pragma once

#include "window/request.h"

/* Arrays of records in the ring. */
struct cast {
    /* The slow thread, its ordinary past included, then whoever it may have waited for. */
    GPtrArray *principals;
    /* Threads that ran or were marked meanwhile, and what else the window has. */
    GPtrArray *extras;
    uint64_t dropped_tasks; /* the slow thread's shortest, where there are too many */
};

struct cast cast_choose(const struct window_request *request);
void cast_clear(struct cast *cast);
