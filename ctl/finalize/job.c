#include "finalize/job.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/files.h"
#include "contract/snapshot.h"
#include "finalize/isolate.h"
#include "symbols/search_index.h"
#include "symbols/sorted.h"

#define DEFAULT_MODULE_TIMEOUT_NS (20 * SECOND_NS)
#define MODULES_PART_BYTES_MAX (8U << 20)

struct indexing {
    const struct shelf *shelf;
    const char *folder;
};

GHashTable *generated_names_new(void) {
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
}

void generated_names_add(GHashTable *names, uint64_t address, const char *name) {
    if (name)
        g_hash_table_replace(names, g_memdup2(&address, sizeof address), g_strdup(name));
}

static void read_module(struct job_module *module, json_object *json) {
    const char *key = json_get_text(json, "file");
    module->key = key && shelf_key_is_valid(key) ? g_strdup(key) : NULL;
    module->problem = g_strdup(json_get_text(json, "problem"));
    json_object *names = json_get(json, "names", json_type_array);
    module->generated = names ? generated_names_new() : NULL;
    for (size_t i = 0; i < json_length(names); i++) {
        json_object *name = json_object_array_get_idx(names, i);
        generated_names_add(module->generated, json_get_number(name, "address"),
                            json_get_text(name, "name"));
    }
}

static void write_module(const struct job_module *module, json_object *json) {
    if (module->key)
        json_set_text(json, "file", module->key);
    if (module->problem)
        json_set_text(json, "problem", module->problem);
    if (!module->generated)
        return;

    json_object *names = json_set_array(json, "names");
    g_autoptr(GList) addresses =
        g_list_sort(g_hash_table_get_keys(module->generated), by_leading_number);
    for (const GList *at = addresses; at; at = at->next) {
        json_object *name = json_append_object(names);
        json_set_number(name, "address", *(const uint64_t *)at->data);
        json_set_text(name, "name", g_hash_table_lookup(module->generated, at->data));
    }
}

static bool load_modules(struct job *job, GError **error) {
    if (!snapshot_has_part(job->snapshot, PART_MODULES))
        return true;
    g_autoptr(GBytes) part = snapshot_read_part(job->snapshot, PART_MODULES, error);
    if (!part)
        return false;
    size_t size = 0;
    const char *text = g_bytes_get_data(part, &size);
    g_autoptr(json_object) json = size <= MODULES_PART_BYTES_MAX ? json_parse(text, size) : NULL;
    json_object *modules = json_get(json, "modules", json_type_array);
    if (!modules || json_length(modules) != job->module_count)
        return fail(error, "snapshot %s: its part 'modules' is corrupt", job->snapshot->info->id);
    for (size_t i = 0; i < job->module_count; i++)
        read_module(&job->modules[i], json_object_array_get_idx(modules, i));
    return true;
}

static void add_search_dir(struct job *job, const char *folder) {
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
    if (!g_ptr_array_find_with_equal_func(job->search_dirs, absolute, g_str_equal, NULL))
        g_ptr_array_add(job->search_dirs, g_steal_pointer(&absolute));
}

static void add_search_dirs(struct job *job) {
    for (const char *const *folder = job->options.search_dirs; folder && *folder; folder++)
        add_search_dir(job, *folder);
    /* The folders that a pack names are those of another machine. */
    const GPtrArray *own = job->snapshot->info->options->search_dirs;
    for (guint i = 0; !job->snapshot->pack && i < own->len; i++)
        add_search_dir(job, own->pdata[i]);
}

static bool assign_descriptors(struct job *job, GError **error) {
    const GArray *descriptors = job->options.descriptors;
    for (guint i = 0; descriptors && i < descriptors->len; i++) {
        struct module_descriptor given = g_array_index(descriptors, struct module_descriptor, i);
        if (given.module >= job->module_count)
            return fail(error, "snapshot %s has no module %u", job->snapshot->info->id,
                        given.module);
        job->modules[given.module].fd = given.fd;
    }
    return true;
}

struct job *job_new(const struct snapshot *snapshot, const struct finalize_options *options,
                    GError **error) {
    AUTO(job) job = g_new0(struct job, 1);
    job->snapshot = snapshot;
    job->options = options ? *options : (struct finalize_options){0};
    if (job->options.module_timeout_ns == 0)
        job->options.module_timeout_ns = DEFAULT_MODULE_TIMEOUT_NS;
    job->shelf = shelf_open(snapshot);
    job->progress = progress_new();
    job->search_dirs = g_ptr_array_new_with_free_func(g_free);
    job->warnings = g_ptr_array_new_with_free_func(g_free);
    job->module_count = snapshot->info->modules->len;
    job->modules = g_new0(struct job_module, job->module_count);
    for (size_t i = 0; i < job->module_count; i++) {
        job->modules[i].stored = &g_array_index(snapshot->info->modules, struct window_module, i);
        job->modules[i].fd = -1;
    }
    add_search_dirs(job);
    return assign_descriptors(job, error) && load_modules(job, error) ? g_steal_pointer(&job)
                                                                      : NULL;
}

void job_free(struct job *job) {
    if (!job)
        return;
    for (size_t i = 0; i < job->module_count; i++) {
        g_free(job->modules[i].key);
        g_free(job->modules[i].problem);
        module_table_free(job->modules[i].table);
        g_clear_pointer(&job->modules[i].generated, g_hash_table_unref);
    }
    g_free(job->modules);
    g_clear_pointer(&job->indexes, g_ptr_array_unref);
    g_ptr_array_unref(job->search_dirs);
    g_ptr_array_unref(job->warnings);
    progress_free(job->progress);
    shelf_close(&job->shelf);
    g_free(job);
}

static char *index_name(const char *folder) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, folder, -1);
    return g_strdup_printf("index-%.32s", digest);
}

static bool save_module_list(const struct job *job, GError **error) {
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < job->module_count; i++) {
        const char *key = job->modules[i].key;
        g_autofree char *copy = key ? g_strconcat(key, SHELF_COPY_SUFFIX, NULL) : NULL;
        if (key)
            g_string_append_printf(list, "%s\n", key);
        if (copy && faccessat(job->shelf.modules, copy, F_OK, AT_EACCESS) == 0)
            g_string_append_printf(list, "%s\n", copy);
    }
    for (guint i = 0; i < job->search_dirs->len; i++) {
        g_autofree char *name = index_name(job->search_dirs->pdata[i]);
        g_string_append_printf(list, "%s\n", name);
    }
    g_autoptr(GBytes) content = g_string_free_to_bytes(list);
    if (file_publish_at(job->snapshot->folder, SNAPSHOT_MODULE_LIST, content, STORE_FILE_MODE,
                        error))
        return true;
    g_prefix_error(error, "snapshot %s: ", job->snapshot->info->id);
    return false;
}

bool job_save_modules(const struct job *job, GError **error) {
    g_autoptr(json_object) json = json_object_new_object();
    json_object *modules = json_set_array(json, "modules");
    for (size_t i = 0; i < job->module_count; i++)
        write_module(&job->modules[i], json_append_object(modules));
    const char *text = json_compact(json);
    return (job->snapshot->read_only || save_module_list(job, error)) &&
           snapshot_write_part(job->snapshot, PART_MODULES, text, strlen(text), error);
}

static GBytes *update_index(const void *argument, GError **error) {
    const struct indexing *indexing = argument;
    g_autofree char *name = index_name(indexing->folder);
    g_autoptr(GBytes) earlier = shelf_read_cached_part(indexing->shelf, name);
    GBytes *index = search_index_update(indexing->folder, earlier, isolated_count_thousand, error);
    if (index && index != earlier)
        shelf_cache_part(indexing->shelf, name, index);
    return index;
}

const GPtrArray *job_search_indexes(struct job *job) {
    if (job->indexes)
        return job->indexes;
    job->indexes = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (guint i = 0; i < job->search_dirs->len; i++) {
        struct indexing indexing = {&job->shelf, job->search_dirs->pdata[i]};
        progress_begin(job->progress, "indexing", indexing.folder, i + 1, job->search_dirs->len);
        g_autoptr(GError) error = NULL;
        GBytes *index = run_isolated(update_index, &indexing, job->options.module_timeout_ns,
                                     job->progress, &error);
        if (index)
            g_ptr_array_add(job->indexes, index);
        else
            g_ptr_array_add(job->warnings, g_strdup_printf("search folder %s: %s", indexing.folder,
                                                           error->message));
    }
    return job->indexes;
}

static bool is_the_mapped_file(const struct window_module *module, const struct stat *status) {
    return status->st_ino == module->inode && (uint64_t)status->st_size == module->size &&
           timespec_ns(status->st_mtim) == module->modified_ns;
}

struct elf_file *job_module_open(const struct job_module *module, GError **error) {
    const struct window_module *stored = module->stored;
    if (module->fd < 0 && (stored->kind != MODULE_FILE || stored->inode == 0)) {
        error_set(error, 0, "it could not be opened while it was mapped");
        return NULL;
    }
    AUTO(elf_file)
    file = module->fd >= 0 ? elf_file_take(fcntl(module->fd, F_DUPFD_CLOEXEC, 0), error)
                           : elf_file_open_at(AT_FDCWD, stored->path, error);
    struct stat status;
    if (file && module->fd < 0 &&
        (fstat(file->fd, &status) < 0 || !is_the_mapped_file(stored, &status))) {
        error_set(error, 0, "another file has taken its place");
        return NULL;
    }
    return g_steal_pointer(&file);
}
