/* A pack: one file that holds a snapshot and all that it needs from its store. */
#pragma once

#include "snapshot/snapshot.h"

/* The snapshot in the pack at `path`, finalized or not, or NULL. Its files are in `held`. */
struct snapshot *pack_open(const char *path, GError **error);

/* Creates or replaces the file at once; NULL means standard output. `files` maps names to encoded
 * parts, as `held` does. A pack with stack bytes in it is for its owner's eyes only. */
bool pack_write(const char *path, GHashTable *files, GError **error);
