/* Gathers a snapshot and what it needs from its store into a pack. */
#pragma once

#include "snapshot/snapshot.h"

/* Writes the snapshot as it is now, finalized or not. `path` as for pack_write(). */
bool pack_snapshot(const struct snapshot *snapshot, const char *path, GError **error);
