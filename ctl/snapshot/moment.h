/* A point in time, as people type one to choose snapshots. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* "2026-03-01", "2026-03-01 03:12", "03:12:07" and "yesterday" in local time; ISO 8601 with a zone;
 * "@1772334727"; "now"; "2h", "-2h" or "2 hours ago". Both times are nanoseconds since 1970. */
bool parse_moment(const char *text, uint64_t now_ns, uint64_t *ret_ns, GError **error);
