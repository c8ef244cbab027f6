#include "capture/bpf/kallsyms.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The list gives no sizes. Past this distance from the last function of a module, an address more
 * likely belongs to a module that was loaded later. */
#define LAST_FUNCTION_BYTES 4096
#define FUNCTION_BYTES_MAX (256U << 10)

struct symbol {
    uint64_t address;
    uint32_t name; /* offsets into `texts` */
    uint32_t module;
};

struct kallsyms {
    GArray *symbols; /* in order of address */
    GString *texts;
};

static uint32_t add_text(struct kallsyms *table, const char *text) {
    uint32_t offset = (uint32_t)table->texts->len;
    g_string_append_len(table->texts, text, (gssize)strlen(text) + 1);
    return offset;
}

static const struct symbol *symbol_at(const struct kallsyms *table, size_t index) {
    return &g_array_index(table->symbols, struct symbol, index);
}

/* "ffffffffc0a01000 t name\t[module]\n" */
static void add_line(struct kallsyms *table, char *line) {
    char *rest = NULL;
    struct symbol symbol = {.address = strtoull(line, &rest, 16)};
    if (rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]))
        return;
    char *position = NULL;
    const char *name = strtok_r(rest + 2, " \t\n", &position);
    const char *module = strtok_r(NULL, "[]\n", &position);
    /* Padding before each function has a symbol too. */
    if (!name || g_str_has_prefix(name, "__pfx_"))
        return;

    symbol.name = add_text(table, name);
    if (module) {
        guint count = table->symbols->len;
        uint32_t last = count ? symbol_at(table, count - 1)->module : 0;
        symbol.module = strcmp(table->texts->str + last, module) ? add_text(table, module) : last;
    }
    g_array_append_val(table->symbols, symbol);
}

static int compare_addresses(gconstpointer a, gconstpointer b) {
    uint64_t first = ((const struct symbol *)a)->address;
    uint64_t second = ((const struct symbol *)b)->address;
    return (first > second) - (first < second);
}

struct kallsyms *kallsyms_read(const char *path) {
    struct kallsyms *table = g_new(struct kallsyms, 1);
    table->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
    table->texts = g_string_new(NULL);
    add_text(table, "");

    FILE *file = fopen(path, "re");
    if (!file)
        return table;
    char line[1024];
    while (fgets(line, sizeof line, file))
        add_line(table, line);
    (void)fclose(file);
    g_array_sort(table->symbols, compare_addresses);
    return table;
}

void kallsyms_free(struct kallsyms *table) {
    if (!table)
        return;
    g_array_unref(table->symbols);
    g_string_free(table->texts, TRUE);
    g_free(table);
}

static bool is_tracing(const char *name) {
    static const char *const prefixes[] = {
        "bpf_prog_",     "bpf_trace_run",   "__bpf_trace_", "__traceiter_", "trace_call_bpf",
        "bpf_get_stack", "__bpf_get_stack", "kprobe_",      "ftrace_",      "__trace_",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return false;
}

struct kernel_name kallsyms_lookup(const struct kallsyms *table, uint64_t address) {
    size_t after = 0;
    for (size_t high = table->symbols->len; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (symbol_at(table, middle)->address <= address)
            after = middle + 1;
        else
            high = middle;
    }
    if (after == 0)
        return (struct kernel_name){.module = ""};

    const struct symbol *symbol = symbol_at(table, after - 1);
    bool is_last =
        after == table->symbols->len || symbol_at(table, after)->module != symbol->module;
    if (address - symbol->address >= (is_last ? LAST_FUNCTION_BYTES : FUNCTION_BYTES_MAX))
        return (struct kernel_name){.module = ""};
    const char *name = table->texts->str + symbol->name;
    return (struct kernel_name){
        .symbol = name, .module = table->texts->str + symbol->module, .is_ours = is_tracing(name)};
}

const char *kallsyms_spelling(const struct kallsyms *table, const char *function) {
    size_t length = strlen(function);
    for (size_t i = 0; i < table->symbols->len; i++) {
        const char *name = table->texts->str + symbol_at(table, i)->name;
        if (strncmp(name, function, length) == 0 && (!name[length] || name[length] == '.') &&
            !strstr(name, ".cold"))
            return name;
    }
    return NULL;
}

bool kallsyms_has_addresses(const struct kallsyms *table) {
    return table->symbols->len > 0 && symbol_at(table, table->symbols->len - 1)->address != 0;
}
