/* What the store keeps of a module: its identity, unwind tables and symbols. The file is mapped and
 * searched in place, so using it costs the same whatever its size. */
#pragma once

#include "symbols/symbol_table.h"
#include "unwind/unwinder.h"

enum module_table_flags {
    MODULE_HAS_FIXED_ADDRESS = 1 << 0,
    MODULE_HAS_DWARF = 1 << 1, /* in the file that was mapped */
};

struct module_table {
    GBytes *bytes; /* all else points into them */
    const struct elf_identity *identity;
    uint64_t flags;
    struct module_code code;
    struct symbol_table symbols;
};

GBytes *module_table_build(const struct elf_file *file, const struct frame_table *frames);

/* NULL if the bytes are not a whole module table. */
struct module_table *module_table_parse(GBytes *bytes);
void module_table_free(struct module_table *table);
DEFINE_AUTO(module_table)
