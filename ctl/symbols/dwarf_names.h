/* Functions, lines and inlined calls from DWARF. Only the units that hold an address are read. */
#pragma once

#include <elfutils/libdw.h>

#include "snapshot/names.h"
#include "symbols/symbol_table.h"

/* Sets the names, as module 0, of those `addresses` (uint64_t, ascending) that the data covers.
 * An outermost function that one of `symbols` covers is left for the caller to name.
 * Warns of each split unit whose .dwo file is missing or of another build. */
void dwarf_name_addresses(Dwarf *dwarf, const struct symbol_table *symbols, const GArray *addresses,
                          struct name_table *names);
