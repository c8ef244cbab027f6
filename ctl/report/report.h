/* The HTML report: its data, whose shape web/types.d.ts gives, and the page that draws it. The data
 * is no interface, since the script that reads it travels in the same file. */
#pragma once

#include <stdio.h>

#include "snapshot/snapshot.h"

json_object *report_of_spike(const struct snapshot *snapshot);

/* Includes report_of_spike() for the worst example of each leading problem. `store` and errors as
 * for store_list(). */
json_object *report_of_store(const char *store, GError **error);

/* Makes the texts in `report` printable, in place. A failure to write shows in ferror(). */
void report_write_page(FILE *out, json_object *report);
