/* The text of `spikectl show`, for callers that have only an id. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* Unpaged, and in colour if `out` is a terminal. `store` and `id` as for store_open_snapshot(). */
bool show_snapshot(FILE *out, const char *store, const char *id, GError **error);
