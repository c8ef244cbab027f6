/* The JSON of `show --json`; docs/reading.md lists its fields. */
#pragma once

#include "explain/verdict.h"

json_object *verdict_to_json(const struct verdict *verdict);
