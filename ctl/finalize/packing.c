#include "finalize/packing.h"

#include "common/log.h"
#include "contract/snapshot.h"
#include "finalize/job.h"
#include "snapshot/pack.h"

static bool add_part(const struct snapshot *snapshot, const char *name, GHashTable *files,
                     GError **error) {
    if (!snapshot_has_part(snapshot, name))
        return true;
    /* Better to learn of corruption here than on the other machine. */
    g_autoptr(GBytes) payload = snapshot_read_part(snapshot, name, error);
    GBytes *stored = payload ? snapshot_stored_part(snapshot, name, error) : NULL;
    if (stored)
        g_hash_table_replace(files, g_strdup(name), stored);
    return stored;
}

static bool add_module(const struct shelf *shelf, const char *key, const char *suffix,
                       GHashTable *files, GError **error) {
    g_autofree char *name = g_strconcat(key, suffix, NULL);
    g_autoptr(GBytes) content = shelf_read_module(shelf, name);
    if (content && g_bytes_get_size(content) > PART_BYTES_MAX - sizeof(struct part_header)) {
        log_warning("module %s is too large for a pack; it can be named only on this machine", key);
        return true;
    }
    return !content || shelf_pack_module(name, content, files, error);
}

static bool add_modules(const struct snapshot *snapshot, bool with_copies, GHashTable *files,
                        GError **error) {
    AUTO(job) job = job_new(snapshot, NULL, error);
    for (size_t i = 0; job && i < job->module_count; i++) {
        const char *key = job->modules[i].key;
        if (key &&
            (!add_module(&job->shelf, key, "", files, error) ||
             (with_copies && !add_module(&job->shelf, key, SHELF_COPY_SUFFIX, files, error))))
            return false;
    }
    return job;
}

bool pack_snapshot(const struct snapshot *snapshot, const char *path, GError **error) {
    static const char *const parts[] = {PART_WINDOW, PART_MODULES, PART_UNWOUND, PART_NAMES};
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (!add_part(snapshot, parts[i], files, error))
            return false;
    /* Stack bytes and whole binaries travel only while nothing has been made of them. */
    if (!snapshot_has_part(snapshot, PART_UNWOUND) &&
        !add_part(snapshot, PART_STACKS, files, error))
        return false;
    return add_modules(snapshot, !snapshot_has_part(snapshot, PART_NAMES), files, error) &&
           pack_write(path, files, error);
}
