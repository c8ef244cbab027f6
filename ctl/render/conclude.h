/* The last step of finalization, and the first of reading. */
#pragma once

#include "snapshot/snapshot.h"

/* Explains a snapshot whose stacks are set, and publishes its summary. Unless `ret_verdict` is
 * NULL, it gets the JSON of `show --json`, which the caller owns. */
bool conclude_snapshot(struct snapshot *snapshot, json_object **ret_verdict, GError **error);

/* As store_open_snapshot(), but with the stacks set: loaded, or finalized now. If they cannot be
 * finalized, `stacks` is an empty table with a warning that says why. Corruption is an error. */
struct snapshot *open_concluded_snapshot(const char *store, const char *id, GError **error);
