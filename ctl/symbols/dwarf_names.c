#include "symbols/dwarf_names.h"

#include <dwarf.h>
#include <string.h>

#include "symbols/demangle.h"
#include "symbols/sorted.h"

#define NESTING_MAX 256
#define ORIGIN_HOPS_MAX 8
#define PATH_BYTES_MAX 4096

/* An address, and the entry that has been found to hold it. */
struct sought {
    uint64_t address;
    bool found;
    Dwarf_Die holder;
};

struct unit {
    Dwarf_Die lines; /* has the line table */
    Dwarf_Die tree;  /* has the functions; in another file if the unit is split */
    const char *folder;
    const struct symbol_table *symbols;
    GPtrArray *texts;      /* made for the names of this unit */
    GHashTable *functions; /* those texts, by the place of each function's declaration */
};

/* Gives `die` those addresses in its ranges that nothing holds yet. Returns how many. */
static size_t claim(Dwarf_Die *die, GArray *sought, GArray *claimed) {
    struct sought *all = (struct sought *)sought->data;
    size_t count = 0;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        /* Linkers move the ranges of discarded code to 0 or 1. */
        if (start <= 1)
            continue;
        size_t i = count_up_to(all, sought->len, sizeof *all, start - 1);
        for (; i < sought->len && all[i].address < end; i++) {
            if (all[i].found)
                continue;
            if (claimed)
                g_array_append_val(claimed, all[i]);
            all[i].found = true;
            all[i].holder = *die;
            count++;
        }
    }
    return count;
}

/* Most of a unit is types and declarations, so the likely places are searched first. */
enum reach {
    REACH_TOP,        /* where GCC puts functions */
    REACH_NAMESPACES, /* where Clang does */
    REACH_LOCAL,      /* lambdas and OpenMP bodies stand in functions that do not cover them */
    REACH_ALL,
};

struct function_search {
    GArray *sought;
    size_t missing;
    enum reach reach;
};

static bool is_within_reach(enum reach reach, int tag, bool in_function) {
    switch (tag) {
    case DW_TAG_namespace:
    case DW_TAG_module:
        return reach == REACH_NAMESPACES || reach == REACH_ALL;
    case DW_TAG_subprogram:
    case DW_TAG_lexical_block:
        return reach >= REACH_LOCAL;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return reach == REACH_ALL || in_function;
    default:
        return reach == REACH_ALL && tag == DW_TAG_inlined_subroutine;
    }
}

static void find_functions(struct function_search *search, Dwarf_Die *parent, unsigned nesting) {
    int parent_tag = dwarf_tag(parent);
    bool in_function = parent_tag == DW_TAG_subprogram || parent_tag == DW_TAG_lexical_block;
    Dwarf_Die die;
    int end = nesting < NESTING_MAX ? dwarf_child(parent, &die) : 1;
    for (; end == 0 && search->missing > 0; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))
            search->missing -= claim(&die, search->sought, NULL);
        if (is_within_reach(search->reach, tag, in_function))
            find_functions(search, &die, nesting + 1);
    }
}

static bool find_inner_scope(Dwarf_Die *scope, uint64_t address, Dwarf_Die *ret, unsigned nesting) {
    Dwarf_Die die;
    int end = nesting < NESTING_MAX ? dwarf_child(scope, &die) : 1;
    for (; end == 0; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
            *ret = die;
            return true;
        }
        if (tag == DW_TAG_lexical_block && find_inner_scope(&die, address, ret, nesting + 1))
            return true;
    }
    return false;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Die declaration_of(Dwarf_Die die) {
    for (int i = 0; i < ORIGIN_HOPS_MAX; i++) {
        Dwarf_Attribute origin;
        Dwarf_Die next;
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &origin) &&
             !dwarf_attr(&die, DW_AT_specification, &origin)) ||
            !dwarf_formref_die(&origin, &next))
            break;
        die = next;
    }
    return die;
}

/* Moves from an entry to its child that is, or contains, the entry at `offset`. */
static bool descend_towards(Dwarf_Die *die, Dwarf_Off offset) {
    Dwarf_Die next;
    if (dwarf_child(die, &next) != 0)
        return false;
    do
        *die = next;
    while (dwarf_siblingof(die, &next) == 0 && dwarf_dieoffset(&next) <= offset);
    return true;
}

/* GCC gives no linkage name to a function that other files cannot see. */
static char *qualified_name(Dwarf_Die *function, const char *name) {
    Dwarf_Die declaration = declaration_of(*function);
    Dwarf_Off offset = dwarf_dieoffset(&declaration);
    g_autoptr(GString) qualified = g_string_new(NULL);
    Dwarf_Die scope;
    bool inside = dwarf_diecu(&declaration, &scope, NULL, NULL);
    while (inside && qualified->len < FUNCTION_NAME_BYTES_MAX && descend_towards(&scope, offset) &&
           dwarf_dieoffset(&scope) < offset) {
        const char *part = dwarf_diename(&scope);
        if (!part && dwarf_tag(&scope) == DW_TAG_namespace)
            part = "(anonymous namespace)";
        if (part)
            g_string_append_printf(qualified, "%.*s::", FUNCTION_NAME_BYTES_MAX, part);
    }
    if (qualified->len >= FUNCTION_NAME_BYTES_MAX)
        g_string_truncate(qualified, 0);
    return function_name(g_string_append(qualified, name)->str);
}

static const char *keep(struct unit *unit, char *text) {
    g_ptr_array_add(unit->texts, text);
    return text;
}

static char *spell_name(struct unit *unit, Dwarf_Die *function) {
    const char *linkage = text_attribute(function, DW_AT_linkage_name);
    if (!linkage)
        linkage = text_attribute(function, DW_AT_MIPS_linkage_name);
    if (linkage && symbol_is_mangled(linkage))
        return function_name(linkage);

    const char *name = text_attribute(function, DW_AT_name);
    int language = dwarf_srclang(&unit->tree);
    bool is_c = language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
    if (!name)
        return NULL;
    return is_c ? function_name(name) : qualified_name(function, name);
}

static const char *name_of(struct unit *unit, Dwarf_Die *function) {
    void *declaration = declaration_of(*function).addr;
    const char *name = g_hash_table_lookup(unit->functions, declaration);
    if (!name) {
        name = keep(unit, spell_name(unit, function));
        g_hash_table_insert(unit->functions, declaration, (gpointer)name);
    }
    return name;
}

static const char *path_of(struct unit *unit, const char *file) {
    if (!file || strnlen(file, PATH_BYTES_MAX) == PATH_BYTES_MAX)
        return NULL;
    if (file[0] == '/' || !unit->folder || unit->folder[0] != '/')
        return file;
    return keep(unit, g_canonicalize_filename(file, unit->folder));
}

static struct source_name line_at(struct unit *unit, uint64_t address) {
    Dwarf_Line *row = dwarf_getsrc_die(&unit->lines, address);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct source_name){0};
    return (struct source_name){.file = path_of(unit, dwarf_linesrc(row, NULL, NULL)),
                                .line = (uint32_t)line};
}

static struct source_name call_site_of(struct unit *unit, Dwarf_Die *inlined) {
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0;
    Dwarf_Word line = 0;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(&unit->lines, &files, NULL) != 0)
        return (struct source_name){0};
    return (struct source_name){.file = path_of(unit, dwarf_filesrc(files, file, NULL, NULL)),
                                .line = (uint32_t)line};
}

static void name_address(struct unit *unit, const struct sought *sought, struct name_table *table) {
    Dwarf_Die scopes[INLINED_DEPTH_MAX] = {sought->holder};
    size_t depth = 1;
    while (sought->found && depth < INLINED_DEPTH_MAX &&
           find_inner_scope(&scopes[depth - 1], sought->address, &scopes[depth], 0))
        depth++;

    struct source_name names[INLINED_DEPTH_MAX];
    for (size_t i = 0; i < depth; i++) {
        names[i] = i == 0 ? line_at(unit, sought->address) : call_site_of(unit, &scopes[depth - i]);
        if (sought->found && (i + 1 < depth || !symbol_table_find(unit->symbols, sought->address)))
            names[i].function = name_of(unit, &scopes[depth - 1 - i]);
    }
    if (sought->found || names[0].file)
        name_table_set(table, 0, sought->address, names, depth);
}

static void name_in_unit(Dwarf_Die *root, const struct symbol_table *symbols, GArray *sought,
                         struct name_table *names) {
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    const char *folder = text_attribute(root, DW_AT_comp_dir);
    struct unit unit = {*root, *root, folder, symbols, texts, functions};
    uint8_t type = 0;
    Dwarf_Die split = {0};
    dwarf_cu_info(root->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    if (type == DW_UT_skeleton && split.addr) {
        unit.tree = split;
    } else if (type == DW_UT_skeleton) {
        const char *name = text_attribute(root, DW_AT_dwo_name);
        name = name ? name : text_attribute(root, DW_AT_GNU_dwo_name);
        name_table_warn(names, "%s is missing or of another build, so inlined calls are not shown",
                        name ? name : "a .dwo file");
    }

    g_array_sort(sought, by_leading_number);
    struct function_search search = {sought, sought->len, REACH_TOP};
    for (; search.reach <= REACH_ALL; search.reach++)
        find_functions(&search, &unit.tree, 0);
    for (guint i = 0; i < sought->len; i++)
        name_address(&unit, &g_array_index(sought, struct sought, i), names);
}

void dwarf_name_addresses(Dwarf *dwarf, const struct symbol_table *symbols, const GArray *addresses,
                          struct name_table *names) {
    g_autoptr(GArray) sought = g_array_new(FALSE, TRUE, sizeof(struct sought));
    g_array_set_size(sought, addresses->len);
    for (guint i = 0; i < addresses->len; i++)
        g_array_index(sought, struct sought, i).address = g_array_index(addresses, uint64_t, i);

    /* Clang writes no .debug_aranges, so each unit is asked for its ranges. */
    size_t missing = sought->len;
    Dwarf_CU *unit = NULL;
    Dwarf_Die root;
    while (missing > 0 && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0) {
        g_autoptr(GArray) claimed = g_array_new(FALSE, FALSE, sizeof(struct sought));
        missing -= root.addr ? claim(&root, sought, claimed) : 0;
        if (claimed->len > 0)
            name_in_unit(&root, symbols, claimed, names);
    }
}
