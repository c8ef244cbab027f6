/* A pack: one file that holds a snapshot and all that it needs from its store. */
#pragma once

#include "snapshot/snapshot.h"

/* The snapshot in the pack at `path`, finalized or not, or NULL. */
struct snapshot *pack_open(const char *path, GError **error);
