/* Names the addresses of one module from the best data there is. This opens foreign files. */
#pragma once

#include "finalize/job.h"
#include "snapshot/names.h"

/* Names `addresses` (uint64_t, ascending) as module 0. Those that debug data named in full also go
 * into the cache, together with `cached`, which it changes. */
struct name_table *module_names_read(const struct job *job, const struct job_module *module,
                                     const GArray *addresses, struct name_table *cached);

/* The same from the kept symbols alone, which takes no file of the module's. */
struct name_table *module_names_from_symbols(const struct job_module *module,
                                             const GArray *addresses);
