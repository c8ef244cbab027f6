#include "window/module_list.h"

#include <fcntl.h>
#include <string.h>

#include "common/foreach.h"
#include "process/address_set.h"

struct module_list {
    GHashTable *uses; /* struct use, by process */
};

struct use {
    const struct process *process;
    struct address_set *code;
};

struct listing {
    struct window *window;
    GByteArray *records;
    GHashTable *indexes; /* module index plus one, by held file, or by region if it has none */
    uint32_t pid;
};

static void free_use(gpointer use) {
    address_set_free(((struct use *)use)->code);
    g_free(use);
}

struct module_list *module_list_new(void) {
    struct module_list *list = g_new(struct module_list, 1);
    list->uses = g_hash_table_new_full(NULL, NULL, NULL, free_use);
    return list;
}

void module_list_free(struct module_list *list) {
    if (!list)
        return;
    g_hash_table_unref(list->uses);
    g_free(list);
}

void module_list_note_stack(struct module_list *list, const struct process *process,
                            const struct user_stack *stack) {
    struct use *use = g_hash_table_lookup(list->uses, process);
    if (!use) {
        use = g_new(struct use, 1);
        *use = (struct use){process, address_set_new()};
        for (guint i = 0; i < process->mappings.list->len; i++) {
            const struct region *region = mapping_at(&process->mappings, i)->region;
            address_set_add(use->code, region->start, region->end);
        }
        g_hash_table_insert(list->uses, (gpointer)process, use);
    }
    address_set_mark(use->code, stack);
}

static uint32_t add_module(struct listing *listing, struct window_module module,
                           const struct held_file *file) {
    uint32_t index = listing->window->info->modules->len;
    struct module_file descriptor = {index, file ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1};
    if (descriptor.fd >= 0)
        g_array_append_val(listing->window->modules, descriptor);
    if (file) {
        module.inode = file->inode;
        module.size = file->size;
        module.modified_ns = file->modified_ns;
    }
    g_array_append_val(listing->window->info->modules, module);
    return index;
}

static uint32_t module_of(struct listing *listing, const struct region *region) {
    if (region->kind == REGION_ANONYMOUS)
        return NO_MODULE;
    gpointer key = region->file ? (gpointer)region->file : (gpointer)region;
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(listing->indexes, key));
    if (known)
        return known - 1;
    struct window_module module = {
        .path = g_strdup(region->path),
        .kind = region->kind == REGION_VDSO ? MODULE_VDSO : MODULE_FILE,
    };
    uint32_t index = add_module(listing, module, region->file);
    g_hash_table_insert(listing->indexes, key, GUINT_TO_POINTER(index + 1));
    return index;
}

static void add_mapping(struct listing *listing, const struct mapping *mapping) {
    static const uint8_t empty_path[sizeof(uint64_t)];
    const struct region *region = mapping->region;
    struct record_mapping record = {
        .head = {.time_ns = mapping->since_ns,
                 .size = sizeof record + sizeof empty_path,
                 .type = RECORD_MAPPING,
                 .pid = listing->pid},
        .start = region->start,
        .end = region->end,
        .file_offset = region->file_offset,
        .until_ns = mapping->until_ns,
        .device = region->device,
        .inode = region->inode,
        .module = module_of(listing, region),
    };
    g_byte_array_append(listing->records, (const uint8_t *)&record, sizeof record);
    g_byte_array_append(listing->records, empty_path, sizeof empty_path);
}

static void add_method(void *user, struct record *record) {
    struct listing *listing = user;
    record->pid = listing->pid;
    g_byte_array_append(listing->records, (const uint8_t *)record, record->size);
}

static void add_generated_names(struct listing *listing, const struct process *process) {
    struct marker_sink sink = {.record = add_method, .user = listing};
    ARRAY_FOREACH (const struct marker_reader, reader, process->channels)
        marker_reader_report_jit(reader, &sink);
    if (!process->perf_map)
        return;
    struct window_module module = {
        .path = g_strdup_printf("/tmp/perf-%u.map", process->identity.inner_pid),
        .kind = MODULE_PERF_MAP,
        .pid = process->pid,
    };
    add_module(listing, module, process->perf_map);
}

void module_list_finish(struct module_list *list, struct window *window, GByteArray *records) {
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    struct listing listing = {.window = window, .records = records, .indexes = indexes};
    TABLE_FOREACH (const struct use, use, list->uses) {
        const struct mappings *mappings = &use->process->mappings;
        listing.pid = use->process->pid;
        for (guint i = 0; i < mappings->list->len; i++) {
            const struct mapping *mapping = mapping_at(mappings, i);
            if (mapping->since_ns <= window->info->window_end_ns &&
                address_set_is_marked(use->code, mapping->region->start))
                add_mapping(&listing, mapping);
        }
        add_generated_names(&listing, use->process);
    }
}
