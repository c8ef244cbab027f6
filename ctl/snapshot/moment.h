/* A point in time, as people type and read it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/quantity.h"

/* "2026-03-01", "2026-03-01 03:12", "03:12:07" and "yesterday" in local time; ISO 8601 with a zone;
 * "@1772334727"; "now"; "2h", "-2h" or "2 hours ago". Both times are nanoseconds since 1970. */
bool parse_moment(const char *text, uint64_t now_ns, uint64_t *ret_ns, GError **error);

/* In local time: "03:12:07" and "Mar 01 03:12:07". */
struct quantity_text format_time_of_day(uint64_t since_1970_ns);
struct quantity_text format_day_and_time(uint64_t since_1970_ns);
