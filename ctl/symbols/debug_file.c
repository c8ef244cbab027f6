#include "symbols/debug_file.h"

#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "symbols/debuginfod.h"
#include "symbols/search_index.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"
#define MISMATCHES_REPORTED_MAX 3

struct hunt {
    const struct elf_identity *identity;
    const char *module_path;
    const struct debug_search *search;
    struct elf_file *best;
    bool done;
    unsigned mismatches;
};

static bool is_same_build(const struct elf_identity *wanted, const struct elf_file *file) {
    if (wanted->build_id[0] != '\0' && file->identity.build_id[0] != '\0')
        return strcmp(wanted->build_id, file->identity.build_id) == 0;
    return wanted->debug_link[0] != '\0' &&
           crc32_z(0, file->content.bytes, file->content.size) == wanted->debug_link_crc;
}

static void report_mismatch(struct hunt *hunt, const char *path, const struct elf_file *file) {
    const char *wanted = hunt->identity->build_id;
    const char *found = file->identity.build_id;
    if (!hunt->search->warnings || ++hunt->mismatches > MISMATCHES_REPORTED_MAX)
        return;
    g_autofree char *evidence = NULL;
    if (wanted[0] != '\0')
        evidence = g_strdup_printf("build id %s, not %s", found[0] ? found : "missing", wanted);
    else if (hunt->identity->debug_link[0] != '\0')
        evidence = g_strdup("its checksum is not the debug link's");
    else
        evidence = g_strdup("the module has neither build id nor debug link to go by");
    g_ptr_array_add(
        hunt->search->warnings,
        g_strdup_printf("ignored %s, which does not match this build (%s)", path, evidence));
}

static void consider(struct hunt *hunt, const char *path) {
    AUTO(elf_file) file = hunt->done ? NULL : elf_file_open_at(AT_FDCWD, path, NULL);
    if (!file || (!elf_file_has_dwarf(file) && !elf_file_has_symtab(file)))
        return;
    if (!is_same_build(hunt->identity, file)) {
        if (g_strcmp0(path, hunt->module_path) != 0)
            report_mismatch(hunt, path, file);
        return;
    }
    hunt->done = elf_file_has_dwarf(file);
    if (hunt->done || !hunt->best) {
        elf_file_free(hunt->best);
        hunt->best = g_steal_pointer(&file);
    }
}

static void look_by_build_id(struct hunt *hunt) {
    const char *id = hunt->identity->build_id;
    if (strlen(id) <= 2)
        return;
    g_autofree char *path =
        g_strdup_printf(SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
    consider(hunt, path);
}

static void look_by_debug_link(struct hunt *hunt) {
    const char *link = hunt->identity->debug_link;
    if (link[0] == '\0' || !hunt->module_path || hunt->module_path[0] != '/')
        return;
    g_autofree char *folder = g_path_get_dirname(hunt->module_path);
    g_autofree char *beside = g_build_filename(folder, link, NULL);
    g_autofree char *hidden = g_build_filename(folder, ".debug", link, NULL);
    g_autofree char *in_system = g_build_filename(SYSTEM_DEBUG_FOLDER, folder, link, NULL);
    consider(hunt, beside);
    consider(hunt, hidden);
    consider(hunt, in_system);
}

static void look_in_search_folders(struct hunt *hunt) {
    g_autofree char *name = g_path_get_basename(hunt->module_path ? hunt->module_path : "");
    g_autofree char *debug_name = g_strconcat(name, ".debug", NULL);
    const char *const names[] = {name, debug_name, hunt->identity->debug_link, NULL};
    g_autoptr(GPtrArray) by_id = g_ptr_array_new();
    g_autoptr(GPtrArray) by_name = g_ptr_array_new();
    const GPtrArray *indexes = hunt->search->indexes;
    for (guint i = 0; !hunt->done && indexes && i < indexes->len; i++)
        search_index_find(indexes->pdata[i], hunt->identity->build_id, names, by_id, by_name);

    g_ptr_array_extend(by_id, by_name, NULL, NULL);
    for (guint i = 0; i < by_id->len; i++)
        consider(hunt, by_id->pdata[i]);
}

static void ask_debuginfod(struct hunt *hunt) {
    if (hunt->done || hunt->search->local_only || hunt->identity->build_id[0] == '\0')
        return;
    g_autoptr(GError) error = NULL;
    g_autofree char *path = debuginfod_fetch(hunt->identity->build_id, &error);
    if (path)
        consider(hunt, path);
    if (error && hunt->search->warnings)
        g_ptr_array_add(hunt->search->warnings, g_strdup(error->message));
}

struct elf_file *debug_file_find(const struct elf_identity *identity, const char *module_path,
                                 const struct debug_search *search) {
    struct hunt hunt = {.identity = identity, .module_path = module_path, .search = search};
    look_by_build_id(&hunt);
    look_by_debug_link(&hunt);
    look_in_search_folders(&hunt);
    ask_debuginfod(&hunt);
    return hunt.best;
}
