/* Names of generated code, from the lines "START SIZE name" that JIT compilers write for perf. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Only the end of a longer map is read. */
#define PERF_MAP_BYTES_MAX (256U << 20)

/* The name of each of `addresses` (uint64_t, ascending), or NULL for it. The last line that covers
 * an address wins, since code is replaced. Lines of another form are skipped. */
GPtrArray *perf_map_names(const char *text, size_t size, const GArray *addresses);
