#include "snapshot/store.h"

#include <errno.h>
#include <string.h>

#include "common/error.h"
#include "common/files.h"
#include "common/log.h"
#include "contract/bus.h"
#include "snapshot/pack.h"
#include "snapshot/summary.h"

/* "20260301-031207" */
#define ID_SECOND_LENGTH 15

char *personal_store_path(void) {
    return g_build_filename(g_get_user_state_dir(), "spiked", NULL);
}

static void store_entry_free(gpointer data) {
    struct store_entry *entry = data;
    g_free(entry->store);
    g_free(entry->id);
    g_free(entry);
}

static bool add_entries(GPtrArray *entries, const char *store, GError **error) {
    g_autoptr(DIR) listing = opendir(store);
    if (!listing && errno == EACCES)
        return fail_errno(error, EACCES, "cannot read the store %s (root and the group spiked can)",
                          store);
    if (!listing)
        return fail_errno(error, errno, "cannot read the store %s", store);
    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        if (!snapshot_id_is_valid(name))
            continue;
        struct store_entry entry = {g_strdup(store), g_strdup(name)};
        g_ptr_array_add(entries, g_memdup2(&entry, sizeof entry));
    }
    return true;
}

static void add_default_entries(GPtrArray *entries, const char *store) {
    g_autoptr(GError) error = NULL;
    if (!add_entries(entries, store, &error) && error->code != ENOENT)
        log_warning("%s", error->message);
}

static int by_id(gconstpointer a, gconstpointer b) {
    return strcmp((*(const struct store_entry *const *)a)->id,
                  (*(const struct store_entry *const *)b)->id);
}

GPtrArray *store_list(const char *store, GError **error) {
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(store_entry_free);
    if (store && !add_entries(entries, store, error))
        return NULL;
    if (!store) {
        g_autofree char *personal = personal_store_path();
        add_default_entries(entries, DEFAULT_STORE);
        if (strcmp(personal, DEFAULT_STORE) != 0)
            add_default_entries(entries, personal);
    }
    g_ptr_array_sort(entries, by_id);
    return g_steal_pointer(&entries);
}

/* Ids tell only the second, so the summaries of the last second decide. */
static const struct store_entry *find_last(const GPtrArray *entries) {
    const struct store_entry *last = entries->pdata[entries->len - 1];
    uint64_t last_ns = 0;
    for (guint i = entries->len; i-- > 0;) {
        const struct store_entry *entry = entries->pdata[i];
        if (strncmp(entry->id, last->id, ID_SECOND_LENGTH) != 0)
            break;
        g_autofree struct summary *summary = summary_read(entry->store, entry->id);
        if (summary && summary->started_ns > last_ns) {
            last = entry;
            last_ns = summary->started_ns;
        }
    }
    return last;
}

static const struct store_entry *find_entry(const GPtrArray *entries, const char *id,
                                            const char *where, GError **error) {
    const struct store_entry *found = NULL;
    for (guint i = 0; *id && i < entries->len; i++) {
        const struct store_entry *entry = entries->pdata[i];
        if (!g_str_has_prefix(entry->id, id) && !g_str_has_suffix(entry->id, id))
            continue;
        if (found && strcmp(found->id, entry->id) != 0) {
            error_set(error, 0, "'%s' fits both %s and %s; give more of the id", id, found->id,
                      entry->id);
            return NULL;
        }
        found = entry;
    }
    if (!found)
        error_set(error, 0, "no snapshot '%s' in %s; `spikectl list` shows what there is", id,
                  where);
    return found;
}

/* A pack, or a snapshot's folder as a shell completes it. */
static struct snapshot *open_path(const char *path, GError **error) {
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return pack_open(path, error);
    g_autofree char *folder = g_canonicalize_filename(path, NULL);
    g_autofree char *store = g_path_get_dirname(folder);
    g_autofree char *id = g_path_get_basename(folder);
    return snapshot_open(store, id, error);
}

struct snapshot *store_open_snapshot(const char *store, const char *id, GError **error) {
    g_autofree char *word = g_strstrip(g_ascii_strdown(id, -1));
    bool wants_last = strcmp(word, "last") == 0;
    if (strchr(id, '/') || (!wants_last && g_file_test(id, G_FILE_TEST_IS_REGULAR)))
        return open_path(id, error);

    g_autoptr(GPtrArray) entries = store_list(store, error);
    if (!entries)
        return NULL;
    g_autofree char *personal = personal_store_path();
    g_autofree char *where =
        store ? g_strdup(store) : g_strconcat(personal, " or ", DEFAULT_STORE, NULL);
    if (wants_last && entries->len == 0) {
        error_set(error, 0, "there are no snapshots in %s yet", where);
        return NULL;
    }
    const struct store_entry *entry =
        wants_last ? find_last(entries) : find_entry(entries, word, where, error);
    return entry ? snapshot_open(entry->store, entry->id, error) : NULL;
}
