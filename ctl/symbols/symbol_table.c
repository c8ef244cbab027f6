#include "symbols/symbol_table.h"

#include <string.h>

#include "symbols/sorted.h"

#define NAME_BYTES_MAX (1U << 30)
/* How many symbols back a function is sought that has others inside it. */
#define NESTING_MAX 16

static bool is_function(const Elf64_Sym *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS && symbol->st_name != 0 &&
           (type == STT_FUNC || (type == STT_NOTYPE && symbol->st_size > 0));
}

static void add_symbols(struct elf_symbols *to, struct byte_range entries,
                        struct byte_range names) {
    uint32_t base = to->names->len;
    if (!entries.bytes || !names.bytes || base + names.size > NAME_BYTES_MAX)
        return;
    g_byte_array_append(to->names, names.bytes, (guint)names.size);
    g_byte_array_append(to->names, (const guint8 *)"", 1);

    for (size_t at = 0; at + sizeof(Elf64_Sym) <= entries.size; at += sizeof(Elf64_Sym)) {
        Elf64_Sym entry;
        memcpy(&entry, entries.bytes + at, sizeof entry);
        if (!is_function(&entry) || entry.st_name >= names.size)
            continue;
        struct symbol symbol = {entry.st_value, (uint32_t)MIN(entry.st_size, UINT32_MAX),
                                base + entry.st_name};
        g_array_append_val(to->symbols, symbol);
    }
}

static bool add_section(struct elf_symbols *to, const struct elf_file *file, const char *name) {
    GElf_Shdr table;
    GElf_Shdr names;
    if (!elf_file_section(file, name, &table) ||
        !gelf_getshdr(elf_getscn(file->elf, table.sh_link), &names))
        return false;
    add_symbols(to, elf_file_range(file, table.sh_offset, table.sh_size),
                elf_file_range(file, names.sh_offset, names.sh_size));
    return true;
}

static uint64_t dynamic_value(const struct elf_file *file, int64_t tag) {
    const GElf_Phdr *segment = elf_file_program_header(file, PT_DYNAMIC);
    struct byte_range entries = {0};
    if (segment)
        entries = elf_file_range(file, segment->p_offset, segment->p_filesz);
    for (size_t at = 0; at + sizeof(Elf64_Dyn) <= entries.size; at += sizeof(Elf64_Dyn)) {
        Elf64_Dyn entry;
        memcpy(&entry, entries.bytes + at, sizeof entry);
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    }
    return 0;
}

static struct byte_range dynamic_table(const struct elf_file *file, int64_t tag) {
    uint64_t address = dynamic_value(file, tag);
    return address ? elf_file_loaded_at(file, address) : (struct byte_range){0};
}

static uint32_t word_at(struct byte_range table, uint64_t index) {
    uint32_t word = 0;
    if (index < table.size / sizeof word)
        memcpy(&word, table.bytes + index * sizeof word, sizeof word);
    return word;
}

/* Only the hash tables tell how many dynamic symbols there are. */
static uint64_t count_dynamic_symbols(const struct elf_file *file) {
    struct byte_range hash = dynamic_table(file, DT_GNU_HASH);
    if (!hash.bytes)
        return word_at(dynamic_table(file, DT_HASH), 1);

    uint64_t words = hash.size / sizeof(uint32_t);
    uint64_t first_hashed = word_at(hash, 1);
    uint64_t buckets = 4 + 2 * (uint64_t)word_at(hash, 2);
    uint64_t chains = buckets + word_at(hash, 0);
    uint64_t last = 0;
    for (uint64_t i = buckets; i < MIN(chains, words); i++)
        last = MAX(last, word_at(hash, i));
    if (last < first_hashed)
        return first_hashed;
    while (chains + last - first_hashed < words &&
           !(word_at(hash, chains + last - first_hashed) & 1))
        last++;
    return last + 1;
}

static void add_dynamic_segment(struct elf_symbols *to, const struct elf_file *file) {
    struct byte_range entries = dynamic_table(file, DT_SYMTAB);
    struct byte_range names = dynamic_table(file, DT_STRTAB);
    uint64_t entry_bytes = count_dynamic_symbols(file) * sizeof(Elf64_Sym);
    uint64_t name_bytes = dynamic_value(file, DT_STRSZ);
    entries.size = MIN(entries.size, entry_bytes);
    names.size = MIN(names.size, name_bytes);
    add_symbols(to, entries, names);
}

/* Puts "read" before "__read" before "__GI___libc_read". */
static size_t obscurity(const char *name) {
    size_t length = strnlen(name, 255);
    size_t underscores = 0;
    while (underscores < length && name[underscores] == '_')
        underscores++;
    return underscores * 256 + length;
}

static int symbol_order(gconstpointer a, gconstpointer b, gpointer names) {
    const struct symbol *first = a;
    const struct symbol *second = b;
    if (first->address != second->address)
        return first->address < second->address ? -1 : 1;
    size_t first_rank = obscurity((const char *)names + first->name);
    size_t second_rank = obscurity((const char *)names + second->name);
    return (first_rank > second_rank) - (first_rank < second_rank);
}

struct elf_symbols *elf_symbols_read(const struct elf_file *file) {
    struct elf_symbols *read = g_new0(struct elf_symbols, 1);
    read->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
    read->names = g_byte_array_append(g_byte_array_new(), (const guint8 *)"", 1);
    if (!add_section(read, file, ".dynsym"))
        add_dynamic_segment(read, file);
    add_section(read, file, ".symtab");
    g_array_sort_with_data(read->symbols, symbol_order, read->names->data);
    read->table = (struct symbol_table){(const struct symbol *)read->symbols->data,
                                        read->symbols->len,
                                        {(const char *)read->names->data, read->names->len}};
    return read;
}

void elf_symbols_free(struct elf_symbols *symbols) {
    if (!symbols)
        return;
    g_array_unref(symbols->symbols);
    g_byte_array_unref(symbols->names);
    g_free(symbols);
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address) {
    size_t after = count_up_to(table->symbols, table->count, sizeof *table->symbols, address);
    const struct symbol *found = NULL;
    for (size_t i = after; i > 0 && after - i < NESTING_MAX; i--) {
        const struct symbol *symbol = &table->symbols[i - 1];
        if (found && symbol->address != found->address)
            break;
        /* A symbol without a size vouches for its first byte only. */
        if (address - symbol->address < MAX(symbol->size, 1))
            found = symbol;
    }
    return found ? strings_at(table->names, found->name) : NULL;
}
