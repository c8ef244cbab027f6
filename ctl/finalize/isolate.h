/* Work on a foreign file, done in a process of its own so that it hangs or crashes alone. */
#pragma once

#include "finalize/progress.h"

/* Runs in the child. Nothing that it changes in memory comes back, only its result. */
typedef GBytes *(*isolated_job)(const void *argument, GError **error);

/* The job's result, aligned to eight bytes, or its error. The code is ETIME if it gave no sign of
 * life for `timeout_ns`, and 0 if it crashed. `progress` may be NULL. */
GBytes *run_isolated(isolated_job job, const void *argument, uint64_t timeout_ns,
                     struct progress *progress, GError **error);

/* For a job that goes through many files: says that another thousand are done. */
void isolated_count_thousand(void);
