/* The kernel's function names, as they were when read. */
#pragma once

#include "capture/capture.h"

struct kallsyms;

/* Takes tens of milliseconds. Safe on any thread. Without CAP_SYSLOG no address has a name. */
struct kallsyms *kallsyms_read(const char *path);
void kallsyms_free(struct kallsyms *table);

struct kernel_name kallsyms_lookup(const struct kallsyms *table, uint64_t address);

/* The name that the compiler gave `function`, such as "function.isra.0", or NULL. */
const char *kallsyms_spelling(const struct kallsyms *table, const char *function);

bool kallsyms_has_addresses(const struct kallsyms *table);
