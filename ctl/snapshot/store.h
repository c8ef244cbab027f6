/* Finding snapshots. A NULL `store` is the personal store and DEFAULT_STORE, read as one. */
#pragma once

#include "snapshot/snapshot.h"

/* $XDG_STATE_HOME/spiked, where `spikectl run` stores by default. It need not exist. */
char *personal_store_path(void);

struct store_entry {
    char *store;
    char *id;
};

/* Every snapshot as a struct store_entry *, in order of id, which is by the second it started in.
 * Reads only the folder. NULL with an error if a store that was named cannot be read. */
GPtrArray *store_list(const char *store, GError **error);

/* `id` is "last" (the spike that started last), an id, a prefix or suffix that only one id has, or
 * the path of a pack. The snapshot's stacks are not loaded. */
struct snapshot *store_open_snapshot(const char *store, const char *id, GError **error);
