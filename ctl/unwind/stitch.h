/* Continues the stack of a oneTBB or OpenMP worker into the code that started the parallel work. */
#pragma once

#include "unwind/unwinder.h"

/* `walks` holds a struct walk for each of the `captured` stacks. A worker's stack is joined only to
 * one that the starting thread had while that same work was under way; others stay as they are. */
void stitch_walks(const GPtrArray *records, const GPtrArray *captured, GArray *walks);
