/* What the recorder does once a second: keep within its budgets, and forget the distant past. */
#pragma once

#include "watch/state.h"

void upkeep_run(struct recorder *recorder);

/* The memory that buffers and watched threads take, in the kernel and in all. */
uint64_t upkeep_kernel_bytes(const struct recorder *recorder);
uint64_t upkeep_committed_bytes(const struct recorder *recorder);
