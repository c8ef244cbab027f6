#include "snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>

#include "common/error.h"
#include "common/files.h"
#include "common/part.h"
#include "contract/snapshot.h"

#define INFO_BYTES_MAX (8U << 20)

void snapshot_free(struct snapshot *snapshot) {
    if (!snapshot)
        return;
    stack_table_free(snapshot->stacks);
    g_ptr_array_unref(snapshot->records);
    g_bytes_unref(snapshot->window);
    window_info_free(snapshot->info);
    fd_close(&snapshot->folder);
    g_hash_table_unref(snapshot->held);
    g_free(snapshot->pack);
    g_free(snapshot->store);
    g_free(snapshot);
}

static int by_time(gconstpointer a, gconstpointer b) {
    const struct record *first = *(const struct record *const *)a;
    const struct record *second = *(const struct record *const *)b;
    return (first->time_ns > second->time_ns) - (first->time_ns < second->time_ns);
}

static bool parse_window(struct snapshot *snapshot, GError **error) {
    size_t size = 0;
    const char *bytes = g_bytes_get_data(snapshot->window, &size);
    uint64_t info_size = size >= sizeof info_size ? *(const uint64_t *)bytes : UINT64_MAX;
    if (info_size > INFO_BYTES_MAX || sizeof info_size + padded_size(info_size) > size)
        return fail(error, "its window is corrupt (bad length)");

    g_autoptr(json_object) json = json_parse(bytes + sizeof info_size, info_size);
    snapshot->info = window_info_from_json(json);
    if (!snapshot->info)
        return fail(error, "its window is corrupt (bad description)");

    for (size_t at = sizeof info_size + padded_size(info_size); at < size;) {
        const struct record *record = (const struct record *)(bytes + at);
        if (!record_is_sound(record, size - at))
            return fail(error, "its window is corrupt (bad record at byte %zu)", at);
        g_ptr_array_add(snapshot->records, (gpointer)record);
        at += record->size;
    }
    g_ptr_array_sort(snapshot->records, by_time);
    return true;
}

struct snapshot *snapshot_from_window(GBytes *window, GError **error) {
    AUTO(snapshot) snapshot = g_new0(struct snapshot, 1);
    snapshot->folder = -1;
    snapshot->read_only = true;
    snapshot->held =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    snapshot->window = g_bytes_ref(window);
    snapshot->records = g_ptr_array_new();
    return parse_window(snapshot, error) ? g_steal_pointer(&snapshot) : NULL;
}

static GBytes *decode(const char *name, GBytes *stored, GError **error) {
    if (!stored)
        return NULL;
    return part_decode(name, g_bytes_get_data(stored, NULL), g_bytes_get_size(stored), error);
}

struct snapshot *snapshot_open(const char *store, const char *id, GError **error) {
    g_autofree char *path = g_build_filename(store, id, NULL);
    AUTO_FD folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        error_set(error, errno, "cannot open snapshot %s", path);
        return NULL;
    }

    g_autoptr(GBytes) stored = file_read_at(folder, PART_WINDOW, PART_BYTES_MAX, error);
    g_autoptr(GBytes) window = decode(PART_WINDOW, stored, error);
    struct snapshot *snapshot = window ? snapshot_from_window(window, error) : NULL;
    if (!snapshot) {
        g_prefix_error(error, "snapshot %s: ", id);
        return NULL;
    }
    snapshot->store = g_strdup(store);
    snapshot->read_only = faccessat(folder, ".", W_OK, AT_EACCESS) < 0;
    snapshot->folder = fd_steal(&folder);
    return snapshot;
}

bool snapshot_has_part(const struct snapshot *snapshot, const char *name) {
    return g_hash_table_contains(snapshot->held, name) ||
           (snapshot->folder >= 0 && faccessat(snapshot->folder, name, F_OK, AT_EACCESS) == 0);
}

GBytes *snapshot_stored_part(const struct snapshot *snapshot, const char *name, GError **error) {
    GBytes *held = g_hash_table_lookup(snapshot->held, name);
    if (held)
        return g_bytes_ref(held);
    if (snapshot->folder >= 0)
        return file_read_at(snapshot->folder, name, PART_BYTES_MAX, error);
    error_set(error, ENOENT, "cannot read %s", name);
    return NULL;
}

bool snapshot_remove_part(const struct snapshot *snapshot, const char *name, GError **error) {
    g_hash_table_remove(snapshot->held, name);
    if (snapshot->read_only)
        return true;
    /* Some network file systems cannot sync a folder. */
    bool synced = fsync(snapshot->folder) == 0 || errno == EINVAL;
    if (synced && (unlinkat(snapshot->folder, name, 0) == 0 || errno == ENOENT))
        return true;
    return fail_errno(error, errno, "snapshot %s: cannot remove %s", snapshot->info->id, name);
}

GBytes *snapshot_read_part(const struct snapshot *snapshot, const char *name, GError **error) {
    g_autoptr(GBytes) stored = snapshot_stored_part(snapshot, name, error);
    GBytes *payload = decode(name, stored, error);
    if (!payload)
        g_prefix_error(error, "snapshot %s: ", snapshot->info->id);
    return payload;
}

bool snapshot_write_part(const struct snapshot *snapshot, const char *name, const void *payload,
                         size_t size, GError **error) {
    g_autoptr(GBytes) stored = part_encode(name, payload, size, error);
    if (stored && snapshot->read_only) {
        g_hash_table_replace(snapshot->held, g_strdup(name), g_steal_pointer(&stored));
        return true;
    }
    if (stored && file_publish_at(snapshot->folder, name, stored, STORE_FILE_MODE, error))
        return true;
    g_prefix_error(error, "snapshot %s: ", snapshot->info->id);
    return false;
}

const struct stack *snapshot_user_stack(const struct snapshot *snapshot,
                                        const struct record *record) {
    const struct record_stacks *stacks = record_stacks(record);
    if (!stacks || !snapshot->stacks || stacks->user == 0 ||
        stacks->user > snapshot->stacks->stacks->len)
        return NULL;
    return snapshot->stacks->stacks->pdata[stacks->user - 1];
}

const struct kernel_symbol *snapshot_kernel_frame(const struct snapshot *snapshot,
                                                  const struct record *record, size_t index) {
    const struct record_stacks *stacks = record_stacks(record);
    if (!stacks || index >= stacks->kernel_frames)
        return NULL;
    uint64_t symbol = record_kernel_frames(record)[index];
    GArray *symbols = snapshot->info->kernel_symbols;
    return symbol < symbols->len ? &g_array_index(symbols, struct kernel_symbol, symbol) : NULL;
}
