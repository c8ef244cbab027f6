/* Opening the files of a watched process without being tricked into opening others: a file must be
 * regular, and either the very one that is mapped or the process's own. These may block, and are
 * safe on any thread. Each returns a descriptor and its fstat(), or -1. */
#pragma once

#include "process/mappings.h"
#include "process/proc.h"

int open_region(int folder, const struct region *region, struct stat *ret_status);

/* /tmp/perf-PID.map as the process sees it. `shares_our_mounts` lets it be found after the process
 * has exited. */
int open_perf_map(int folder, const struct proc_identity *identity, bool shares_our_mounts,
                  struct stat *ret_status);

/* A copy of the vDSO, which is the same in every process. */
int open_vdso(struct stat *ret_status);

/* The file behind a link such as "fd/7" in a folder of /proc. */
int open_linked(int folder, const char *link, struct stat *ret_status);

/* The file mapped from `start` to `end`. Needs a privilege, and takes the process's memory lock. */
int open_mapped(int thread_folder, uint64_t start, uint64_t end, struct stat *ret_status);
