/* Keeps the store within its limits. */
#pragma once

#include "store/inventory.h"
#include "store/store.h"

/* Refreshes the inventory and removes what is too old, then as much as the limits demand: the
 * oldest repeats of a signature, snapshots that have none yet, the cache, and last the worst
 * example of each signature. Blocks.
 *
 * Returns how long it is until the next snapshot is too old, or 0 if none ever will be. */
uint64_t retention_sweep(struct inventory *inventory, int store, const struct store_limits *limits,
                         struct moment now);
