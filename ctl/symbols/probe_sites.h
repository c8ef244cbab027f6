/* Where in a file to put the probes for a function or a USDT name. */
#pragma once

#include "symbols/elf_file.h"

#define NEAR_NAMES_MAX 5

struct probe_site {
    uint64_t offset;    /* in the file */
    uint64_t semaphore; /* in the file, or 0 */
};

/* The names most like `wanted` among those offered so far. */
struct near_names {
    const char *wanted;
    char *names[NEAR_NAMES_MAX]; /* best first, then NULL */
    unsigned distances[NEAR_NAMES_MAX];
};

void near_names_clear(struct near_names *near);

/* These return struct probe_site, each once, and offer the other names to `near` unless it is NULL.
 *
 * A function is named by its symbol, or demangled with or without parameters and template
 * arguments. `path` leads to the debug file of a stripped module, and may be NULL. */
GArray *function_sites(const struct elf_file *file, const char *path, const char *wanted,
                       struct near_names *near);

/* `wanted` is "name" or "provider:name", in which '-' may stand for "__". */
GArray *usdt_sites(const struct elf_file *file, const char *wanted, struct near_names *near);
