/* The function symbols of an ELF file, in order of address. */
#pragma once

#include "snapshot/layout.h"
#include "symbols/elf_file.h"

struct symbol {
    uint64_t address;
    uint32_t size;
    uint32_t name;
};

/* A view. Of the symbols at one address, the name that a programmer knows best comes first. */
struct symbol_table {
    const struct symbol *symbols;
    size_t count;
    struct strings names;
};

/* The name of the symbol that covers `address`, as it stands in the file, or NULL. */
const char *symbol_table_find(const struct symbol_table *table, uint64_t address);

struct elf_symbols {
    struct symbol_table table;
    GArray *symbols;
    GByteArray *names;
};

/* From .symtab and .dynsym, or without section headers from the dynamic segment. */
struct elf_symbols *elf_symbols_read(const struct elf_file *file);
void elf_symbols_free(struct elf_symbols *symbols);
DEFINE_AUTO(elf_symbols)
