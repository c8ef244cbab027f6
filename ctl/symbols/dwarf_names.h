/* Functions, lines and inlined calls from DWARF. Only the units that hold an address are read. */
#pragma once

#include <elfutils/libdw.h>

#include "snapshot/names.h"

/* Sets the names, as module 0, of those `addresses` (uint64_t, ascending) that the data covers.
 * Warns of each split unit whose .dwo file is missing or of another build. */
void dwarf_name_addresses(Dwarf *dwarf, const GArray *addresses, struct name_table *names);
