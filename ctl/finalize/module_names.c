#include "finalize/module_names.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "snapshot/mapped.h"
#include "symbols/debug_file.h"
#include "symbols/demangle.h"
#include "symbols/dwarf_names.h"
#include "symbols/inflate.h"

/* A module's cache starts afresh when it has this many. */
#define CACHED_ADDRESSES_MAX 8192

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dwarf, dwarf_end)

struct reading {
    const struct job *job;
    const struct job_module *module;
    const GArray *addresses;
    struct name_table *names;
    struct debug_search search;
};

static struct elf_file *if_it_has_dwarf(struct elf_file *file) {
    if (file && elf_file_has_dwarf(file))
        return file;
    elf_file_free(file);
    return NULL;
}

static struct elf_file *open_inflated(const struct reading *reading) {
    g_autofree char *name = g_strconcat(reading->module->key, SHELF_INFLATED_SUFFIX, NULL);
    shelf_touch_cached(&reading->job->shelf, name);
    return if_it_has_dwarf(elf_file_open_at(reading->job->shelf.cache, name, NULL));
}

/* On another machine, or after a reinstall, the same build is in another file of the same path. */
static struct elf_file *open_original(const struct reading *reading) {
    const struct job_module *module = reading->module;
    const char *build_id = module->table->identity->build_id;
    bool by_path = module->fd < 0 && build_id[0] != '\0' && module->stored->kind == MODULE_FILE;
    AUTO(elf_file)
    file = by_path ? elf_file_open_at(AT_FDCWD, module->stored->path, NULL)
                   : job_module_open(module, NULL);
    if (!file || strcmp(file->identity.build_id, build_id) != 0)
        return NULL;
    return if_it_has_dwarf(g_steal_pointer(&file));
}

static struct elf_file *open_copy(const struct reading *reading) {
    g_autofree char *name = g_strconcat(reading->module->key, SHELF_COPY_SUFFIX, NULL);
    g_autoptr(GBytes) copy = shelf_read_module(&reading->job->shelf, name);
    AUTO_FD fd = copy ? memfd_create("module", MFD_CLOEXEC) : -1;
    if (fd < 0 || !write_whole(fd, g_bytes_get_data(copy, NULL), g_bytes_get_size(copy)))
        return NULL;
    return if_it_has_dwarf(elf_file_take(fd_steal(&fd), NULL));
}

static struct elf_file *find_debug_data(const struct reading *reading) {
    const struct job_module *module = reading->module;
    struct elf_file *file = open_inflated(reading);
    file = file ? file : open_original(reading);
    file = file ? file : open_copy(reading);
    return file ? file
                : debug_file_find(module->table->identity, module->stored->path, &reading->search);
}

static struct elf_file *inflate(const struct reading *reading, const struct elf_file *file) {
    g_autoptr(GError) error = NULL;
    struct elf_file *inflated = elf_file_inflate(file, &error);
    if (!inflated) {
        name_table_warn(reading->names, "cannot use its debug data: %s", error->message);
        return NULL;
    }
    g_autofree char *name = g_strconcat(reading->module->key, SHELF_INFLATED_SUFFIX, NULL);
    g_autoptr(GBytes) content = g_bytes_new_static(inflated->content.bytes, inflated->content.size);
    shelf_cache_file(&reading->job->shelf, name, content);
    return inflated;
}

/* dwz moves what several files share into one more file. False if that cannot be had. */
static bool find_shared_data(const struct reading *reading, Dwarf *dwarf, struct elf_file **ret) {
    const char *path = NULL;
    const void *id = NULL;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id);
    if (size <= 0)
        return size == 0;

    struct elf_identity identity = {0};
    build_id_format((struct byte_range){id, (size_t)size}, identity.build_id);
    g_autofree char *name = g_path_get_basename(path);
    g_strlcpy(identity.debug_link, name, sizeof identity.debug_link);
    g_autofree char *folder = g_path_get_dirname(reading->module->stored->path);
    g_autofree char *whole = g_canonicalize_filename(path, folder[0] == '/' ? folder : "/");
    *ret = debug_file_find(&identity, whole, &reading->search);
    if (!*ret)
        name_table_warn(reading->names, "its debug data is of no use without %s", path);
    return *ret;
}

static void read_dwarf(const struct reading *reading, const struct elf_file *file) {
    AUTO(elf_file) shared_file = NULL;
    g_autoptr(Dwarf) shared = NULL;
    g_autoptr(Dwarf) dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!dwarf) {
        name_table_warn(reading->names, "cannot use its debug data: %s", dwarf_errmsg(-1));
        return;
    }
    if (!find_shared_data(reading, dwarf, &shared_file))
        return;
    shared = shared_file ? dwarf_begin_elf(shared_file->elf, DWARF_C_READ, NULL) : NULL;
    if (shared)
        dwarf_setalt(dwarf, shared);
    dwarf_name_addresses(dwarf, &reading->module->table->symbols, reading->addresses,
                         reading->names);
}

/* A symbol names the outermost function better than DWARF does: by its public name, in full. */
static void apply_symbols(const struct symbol_table *symbols, const GArray *addresses,
                          struct name_table *names) {
    for (guint i = 0; i < addresses->len; i++) {
        uint64_t address = g_array_index(addresses, uint64_t, i);
        const char *symbol = symbol_table_find(symbols, address);
        const struct named_address *named = name_table_get(names, 0, address);
        struct source_name chain[INLINED_DEPTH_MAX] = {0};
        size_t depth = named ? named->depth : 1;
        if (named)
            memcpy(chain, named->names, depth * sizeof *chain);
        g_autofree char *function = symbol ? function_name(symbol) : NULL;
        if (function)
            chain[depth - 1].function = function;
        name_table_set(names, 0, address, chain, depth);
    }
}

static void add_to_cache(const struct reading *reading, struct name_table *cached) {
    if (g_hash_table_size(cached->addresses) + reading->addresses->len > CACHED_ADDRESSES_MAX)
        g_hash_table_remove_all(cached->addresses);
    for (guint i = 0; i < MIN(reading->addresses->len, CACHED_ADDRESSES_MAX); i++) {
        const struct named_address *named =
            name_table_get(reading->names, 0, g_array_index(reading->addresses, uint64_t, i));
        name_table_set(cached, 0, named->address, named->names, named->depth);
    }
    g_autoptr(GBytes) payload = name_table_payload(cached);
    shelf_cache_part(&reading->job->shelf, reading->module->key, payload);
}

struct name_table *module_names_read(const struct job *job, const struct job_module *module,
                                     const GArray *addresses, struct name_table *cached) {
    struct name_table *names = name_table_new();
    struct reading reading = {
        job, module, addresses, names, {job->indexes, false, names->warnings}};
    AUTO(elf_file) found = find_debug_data(&reading);
    guint search_warnings = names->warnings->len;
    bool compressed = found && elf_file_is_compressed(found);
    AUTO(elf_file) inflated = compressed ? inflate(&reading, found) : NULL;
    const struct elf_file *file = compressed ? inflated : found;
    bool has_dwarf = file && elf_file_has_dwarf(file);
    if (has_dwarf)
        read_dwarf(&reading, file);

    /* The kept symbols include this file's if it is the one that was mapped. */
    if (found && !(module->table->flags & MODULE_HAS_DWARF)) {
        AUTO(elf_symbols) symbols = elf_symbols_read(found);
        apply_symbols(&symbols->table, addresses, names);
    }
    apply_symbols(&module->table->symbols, addresses, names);
    if (has_dwarf && names->warnings->len == search_warnings)
        add_to_cache(&reading, cached);
    return names;
}

struct name_table *module_names_from_symbols(const struct job_module *module,
                                             const GArray *addresses) {
    struct name_table *names = name_table_new();
    apply_symbols(&module->table->symbols, addresses, names);
    return names;
}
