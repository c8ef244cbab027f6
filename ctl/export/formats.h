/* A spike in the formats of other viewers; docs/viewers.md describes them. `threads` holds
 * const struct timeline *. A failure to write shows in ferror(). */
#pragma once

#include <stdio.h>

#include "explain/verdict.h"

/* Trace Event JSON of the whole window. */
void export_trace(FILE *out, const struct verdict *verdict, const GPtrArray *threads);

/* These two cover the spike itself. */
void export_pprof(FILE *out, const struct verdict *verdict, const GPtrArray *threads);
void export_folded(FILE *out, const struct verdict *verdict, const GPtrArray *threads);
