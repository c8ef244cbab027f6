/* The JSON of `show --json`; docs/reading.md lists its fields. */
#pragma once

#include "explain/roster.h"

json_object *verdict_to_json(const struct verdict *verdict);

/* Adds the rows of breakdown_new() as "groups". */
void verdict_json_add_groups(json_object *json, const GPtrArray *rows);
