/* Finding the separate debug file of a module, and only of that very build. */
#pragma once

#include "symbols/elf_file.h"

struct debug_search {
    const GPtrArray *indexes; /* GBytes from search_index_update(); NULL for none */
    bool local_only;          /* do not ask debuginfod */
    GPtrArray *warnings;      /* gets a string for each file that does not match; may be NULL */
};

/* Looks by build id in the system's debug folder, by debug link around `module_path` (which may be
 * NULL), in the search folders, and at debuginfod. Returns the first match with DWARF, else the
 * first with a symbol table, else NULL. */
struct elf_file *debug_file_find(const struct elf_identity *identity, const char *module_path,
                                 const struct debug_search *search);
