#include "symbols/probe_sites.h"

#include <string.h>

#include "common/text.h"
#include "contract/child.h"
#include "symbols/debug_file.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

#define NOTE_STAPSDT 3
#define IDENTIFIER G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

struct search {
    const struct elf_file *file;
    const char *wanted;
    char *tight; /* `wanted`, normalized */
    char *clue;  /* text that each matching symbol contains */
    struct near_names *near;
    GArray *sites;
};

void near_names_clear(struct near_names *near) {
    for (size_t i = 0; i < NEAR_NAMES_MAX; i++)
        g_clear_pointer(&near->names[i], g_free);
}

/* G_MAXUINT if the two have little in common. */
static unsigned distance_between(const char *wanted, const char *name) {
    size_t length = strlen(wanted);
    size_t limit = 2 + length / 3;
    const char *colon = strrchr(name, ':');
    const char *compared = colon && !strchr(wanted, ':') ? colon + 1 : name;
    size_t other = strlen(compared);
    if (MAX(length, other) - MIN(length, other) <= limit) {
        unsigned distance = text_distance(wanted, compared);
        if (distance <= limit)
            return distance;
    }
    return strcasestr(name, wanted) ? (unsigned)(limit + strlen(name)) : G_MAXUINT;
}

static void offer(struct near_names *near, const char *name) {
    unsigned distance = distance_between(near->wanted, name);
    size_t at = 0;
    for (; at < NEAR_NAMES_MAX && near->names[at] && near->distances[at] <= distance; at++)
        if (strcmp(near->names[at], name) == 0)
            return;
    if (at == NEAR_NAMES_MAX || distance == G_MAXUINT)
        return;

    g_free(near->names[NEAR_NAMES_MAX - 1]);
    for (size_t i = NEAR_NAMES_MAX - 1; i > at; i--) {
        near->names[i] = near->names[i - 1];
        near->distances[i] = near->distances[i - 1];
    }
    near->names[at] = g_strdup(name);
    near->distances[at] = distance;
}

/* 0 unless a segment with these flags loads the address from the file. */
static uint64_t file_offset(const struct elf_file *file, uint64_t address, uint32_t flags) {
    for (guint i = 0; i < file->program_headers->len; i++) {
        const GElf_Phdr *load = &g_array_index(file->program_headers, GElf_Phdr, i);
        if (load->p_type == PT_LOAD && (load->p_flags & flags) &&
            address - load->p_vaddr < load->p_filesz)
            return address - load->p_vaddr + load->p_offset;
    }
    return 0;
}

static void add_site(struct search *search, uint64_t address, uint64_t semaphore) {
    struct probe_site site = {file_offset(search->file, address, PF_X),
                              semaphore ? file_offset(search->file, semaphore, PF_W) : 0};
    for (guint i = 0; i < search->sites->len; i++)
        if (g_array_index(search->sites, struct probe_site, i).offset == site.offset)
            return;
    if (site.offset != 0 && search->sites->len <= PROBE_SITES_MAX)
        g_array_append_val(search->sites, site);
}

/* Without spaces and anonymous namespaces, which people type as they like. */
static char *tighten(const char *name, bool drop_template_arguments) {
    g_autoptr(GString) plain = g_string_new(name);
    g_string_replace(plain, "(anonymous namespace)::", "", 0);
    GString *tight = g_string_new(NULL);
    int depth = 0;
    for (const char *at = plain->str; *at; at++) {
        depth += drop_template_arguments && *at == '<';
        if (depth == 0 && *at != ' ')
            g_string_append_c(tight, *at);
        depth -= depth > 0 && *at == '>';
    }
    return g_string_free(tight, FALSE);
}

static bool reads_as(const char *name, bool drop_template_arguments, const char *tight) {
    g_autofree char *own = name ? tighten(name, drop_template_arguments) : NULL;
    return own && strcmp(own, tight) == 0;
}

static bool symbol_matches(const struct search *search, const char *symbol) {
    if (!strstr(symbol, search->clue))
        return false;
    size_t length = strlen(search->wanted);
    if (strncmp(symbol, search->wanted, length) == 0 &&
        (symbol[length] == '\0' || symbol[length] == '@'))
        return true;
    g_autofree char *name = function_name(symbol);
    g_autofree char *signature = strchr(search->tight, '(') ? function_signature(symbol) : NULL;
    return reads_as(name, false, search->tight) || reads_as(signature, false, search->tight) ||
           (!strstr(name, "operator") && reads_as(name, true, search->tight));
}

/* The function's own name, which mangling leaves as it is. It spares demangling the rest. */
static char *clue_in(const char *wanted) {
    g_autofree char *plain = tighten(wanted, true);
    plain[strcspn(plain, "(")] = '\0';
    const char *colon = strrchr(plain, ':');
    const char *name = colon ? colon + 1 : plain;
    bool abbreviated = g_str_has_prefix(name, "operator") || g_str_has_prefix(plain, "std::");
    return g_strndup(name, abbreviated ? 0 : strspn(name, IDENTIFIER));
}

static void search_symbols(struct search *search, const struct elf_file *source) {
    AUTO(elf_symbols) symbols = elf_symbols_read(source);
    for (size_t i = 0; i < symbols->table.count; i++) {
        const struct symbol *symbol = &symbols->table.symbols[i];
        const char *text = strings_at(symbols->table.names, symbol->name);
        /* A cold part is jumped to, never called. */
        if (!text || g_str_has_suffix(text, ".cold") || strstr(text, ".cold."))
            continue;
        if (symbol_matches(search, text)) {
            add_site(search, symbol->address, 0);
        } else if (search->near) {
            g_autofree char *name = function_name(text);
            offer(search->near, name);
        }
    }
}

GArray *function_sites(const struct elf_file *file, const char *path, const char *wanted,
                       struct near_names *near) {
    g_autofree char *tight = tighten(wanted, false);
    g_autofree char *clue = clue_in(wanted);
    struct search search = {file, wanted, tight,
                            clue, near,   g_array_new(FALSE, FALSE, sizeof(struct probe_site))};
    search_symbols(&search, file);
    if (search.sites->len > 0 || elf_file_has_symtab(file))
        return search.sites;

    AUTO(elf_file)
    separate = debug_file_find(&file->identity, path, &(struct debug_search){.local_only = true});
    if (separate)
        search_symbols(&search, separate);
    return search.sites;
}

static void see_usdt_note(void *user, struct byte_range note) {
    struct search *search = user;
    struct {
        uint64_t site, base, semaphore;
    } addresses;
    if (note.size <= sizeof addresses || note.bytes[note.size - 1] != '\0')
        return;
    memcpy(&addresses, note.bytes, sizeof addresses);
    const char *provider = (const char *)note.bytes + sizeof addresses;
    const char *name = provider + strlen(provider) + 1;
    if (name >= (const char *)note.bytes + note.size)
        return;

    g_autofree char *whole = g_strconcat(provider, ":", name, NULL);
    const char *compared = strchr(search->wanted, ':') ? whole : name;
    if (strcmp(compared, search->wanted) != 0 && strcmp(compared, search->tight) != 0) {
        if (search->near)
            offer(search->near, whole);
        return;
    }
    /* If the file was moved after linking, its base section says by how much. */
    GElf_Shdr base;
    uint64_t moved =
        elf_file_section(search->file, ".stapsdt.base", &base) ? base.sh_addr - addresses.base : 0;
    add_site(search, addresses.site + moved, addresses.semaphore ? addresses.semaphore + moved : 0);
}

GArray *usdt_sites(const struct elf_file *file, const char *wanted, struct near_names *near) {
    g_autoptr(GString) spelled = g_string_new(wanted);
    g_string_replace(spelled, "-", "__", 0);
    struct search search = {file, wanted, spelled->str,
                            NULL, near,   g_array_new(FALSE, FALSE, sizeof(struct probe_site))};
    GElf_Shdr header;
    Elf_Scn *notes = elf_file_section(file, ".note.stapsdt", &header);
    if (notes)
        elf_notes_each(elf_getdata(notes, NULL), "stapsdt", NOTE_STAPSDT, see_usdt_note, &search);
    return search.sites;
}
