#include "snapshot/names.h"

#include <string.h>

#include "common/error.h"
#include "snapshot/layout.h"

#define ROWS_MAX (1U << 21)
#define WARNINGS_MAX 256
#define WARNING_BYTES_MAX 8192

struct name_counts {
    uint32_t rows;
    uint32_t warnings;
    uint32_t string_bytes;
    uint32_t reserved;
};

/* The rows of one address follow each other, innermost first. */
struct name_row {
    uint64_t address;
    uint32_t module;
    uint32_t line;
    uint32_t function;
    uint32_t file;
};

static guint address_hash(gconstpointer key) {
    const struct named_address *named = key;
    return g_int64_hash(&named->address) * 31 + named->module;
}

static int address_order(gconstpointer a, gconstpointer b) {
    const struct named_address *first = a;
    const struct named_address *second = b;
    if (first->module != second->module)
        return first->module < second->module ? -1 : 1;
    return (first->address > second->address) - (first->address < second->address);
}

static gboolean address_equal(gconstpointer a, gconstpointer b) {
    return address_order(a, b) == 0;
}

struct name_table *name_table_new(void) {
    struct name_table *table = g_new0(struct name_table, 1);
    table->addresses = g_hash_table_new_full(address_hash, address_equal, g_free, NULL);
    table->warnings = g_ptr_array_new_with_free_func(g_free);
    table->memory = g_ptr_array_new_with_free_func(g_free);
    return table;
}

void name_table_free(struct name_table *table) {
    if (!table)
        return;
    g_hash_table_unref(table->addresses);
    g_ptr_array_unref(table->warnings);
    g_ptr_array_unref(table->memory);
    g_free(table);
}

static struct named_address *named_address_new(uint32_t module, uint64_t address, size_t depth) {
    struct named_address *named = g_malloc(sizeof *named + depth * sizeof *named->names);
    named->address = address;
    named->module = module;
    named->depth = (uint32_t)depth;
    return named;
}

static const char *own(struct name_table *table, const char *text) {
    char *copy = g_strdup(text);
    if (copy)
        g_ptr_array_add(table->memory, copy);
    return copy;
}

void name_table_set(struct name_table *table, uint32_t module, uint64_t address,
                    const struct source_name *names, size_t depth) {
    struct named_address *named = named_address_new(module, address, depth);
    for (size_t i = 0; i < depth; i++)
        named->names[i] = (struct source_name){own(table, names[i].function),
                                               own(table, names[i].file), names[i].line};
    g_hash_table_add(table->addresses, named);
}

const struct named_address *name_table_get(const struct name_table *table, uint32_t module,
                                           uint64_t address) {
    struct named_address key = {.address = address, .module = module};
    return g_hash_table_lookup(table->addresses, &key);
}

void name_table_warn(struct name_table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *warning = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (table->warnings->len < WARNINGS_MAX &&
        !g_ptr_array_find_with_equal_func(table->warnings, warning, g_str_equal, NULL))
        g_ptr_array_add(table->warnings, g_steal_pointer(&warning));
}

static void append_rows(GArray *rows, const struct named_address *named,
                        struct strings_writer *strings) {
    for (size_t i = 0; i < named->depth; i++) {
        struct name_row row = {
            .address = named->address, .module = named->module, .line = named->names[i].line};
        row.function = strings_writer_add(strings, named->names[i].function);
        row.file = strings_writer_add(strings, named->names[i].file);
        g_array_append_val(rows, row);
    }
}

GBytes *name_table_payload(const struct name_table *table) {
    struct strings_writer strings = strings_writer_start();
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct name_row));
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(table->addresses), address_order);
    for (const GList *at = sorted; at; at = at->next)
        append_rows(rows, at->data, &strings);

    g_autoptr(GArray) warnings = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i < table->warnings->len; i++) {
        uint32_t offset = strings_writer_add(&strings, table->warnings->pdata[i]);
        g_array_append_val(warnings, offset);
    }

    struct name_counts counts = {rows->len, warnings->len, (uint32_t)strings.bytes->len, 0};
    GByteArray *payload = g_byte_array_new();
    layout_put(payload, &counts, sizeof counts);
    layout_put_array(payload, rows);
    layout_put_array(payload, warnings);
    layout_put(payload, strings.bytes->str, strings.bytes->len);
    strings_writer_clear(&strings);
    return g_byte_array_free_to_bytes(payload);
}

/* Takes the rows of the first address, and returns how many they are. */
static size_t parse_address(struct name_table *table, const struct name_row *rows, size_t count,
                            struct strings strings) {
    size_t depth = 1;
    while (depth < MIN(count, INLINED_DEPTH_MAX) && rows[depth].address == rows->address &&
           rows[depth].module == rows->module)
        depth++;

    struct named_address *named = named_address_new(rows->module, rows->address, depth);
    for (size_t i = 0; i < depth; i++)
        named->names[i] = (struct source_name){strings_at(strings, rows[i].function),
                                               strings_at(strings, rows[i].file), rows[i].line};
    g_hash_table_add(table->addresses, named);
    return depth;
}

struct name_table *name_table_parse(GBytes *payload, GError **error) {
    struct layout_reader reader = layout_read(payload);
    const struct name_counts *header = layout_take(&reader, 1, sizeof *header);
    struct name_counts counts = header ? *header : (struct name_counts){0};
    const struct name_row *rows = layout_take(&reader, counts.rows, sizeof *rows);
    const uint32_t *warnings = layout_take(&reader, counts.warnings, sizeof *warnings);
    struct strings strings = layout_take_strings(&reader, counts.string_bytes);
    if (reader.failed || counts.rows > ROWS_MAX || counts.warnings > WARNINGS_MAX) {
        error_set(error, 0, "its part 'names' is corrupt (bad counts)");
        return NULL;
    }

    struct name_table *table = name_table_new();
    char *copy = g_memdup2(strings.bytes, strings.size);
    g_ptr_array_add(table->memory, copy);
    strings.bytes = copy;
    for (size_t i = 0; i < counts.rows;)
        i += parse_address(table, rows + i, counts.rows - i, strings);
    for (size_t i = 0; i < counts.warnings; i++) {
        const char *warning = strings_at(strings, warnings[i]);
        if (warning)
            name_table_warn(table, "%.*s", WARNING_BYTES_MAX, warning);
    }
    return table;
}
