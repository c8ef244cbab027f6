/* The threads that the report's verdict speaks of, each with a finding and its stack. */
#pragma once

#include "explain/verdict.h"
#include "export/call_tree.h"

/* Appends the slow thread and its chain; for a dump, the busiest threads and the idle ones. */
void cards_add(json_object *cards, const struct verdict *verdict, struct call_tree *tree);
