#include "store/inventory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/foreach.h"
#include "common/window_info.h"
#include "store/disk.h"

#define TEXT_BYTES_MAX (1U << 20)
/* File times are coarse: a folder that changed this lately may change again without showing it. */
#define SETTLED_AFTER_NS ((int64_t)(2 * SECOND_NS))

static const char *const shared_folders[] = {STORE_MODULES, STORE_CACHE};

static void snapshot_clear(struct kept_snapshot *snapshot) {
    g_clear_pointer(&snapshot->signature, g_ref_string_release);
    g_clear_pointer(&snapshot->modules, g_ref_string_release);
}

static void snapshot_free(void *snapshot) {
    snapshot_clear(snapshot);
    g_free(snapshot);
}

static void file_free(void *data) {
    struct shared_file *file = data;
    g_free(file->path);
    g_free(file);
}

static GHashTable *snapshots_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, snapshot_free);
}

struct inventory *inventory_new(void) {
    struct inventory *inventory = g_new0(struct inventory, 1);
    inventory->snapshots = snapshots_new();
    inventory->shared = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, file_free);
    return inventory;
}

void inventory_free(struct inventory *inventory) {
    if (!inventory)
        return;
    g_hash_table_unref(inventory->snapshots);
    g_hash_table_unref(inventory->shared);
    g_free(inventory);
}

/* The larger of what `du` and `ls` show, so that the limit holds by either. */
static uint64_t bytes_of(const struct stat *status) {
    return (uint64_t)MAX(status->st_size, status->st_blocks * S_BLKSIZE);
}

static void read_summary(struct kept_snapshot *snapshot, int folder) {
    g_autofree char *text = file_text_at(folder, SNAPSHOT_SUMMARY, TEXT_BYTES_MAX);
    g_autoptr(json_object) summary = text ? json_parse(text, strlen(text)) : NULL;
    const char *signature = json_get_text(summary, "signature");
    snapshot->finalized = text != NULL;
    snapshot->signature = signature ? g_ref_string_new_intern(signature) : NULL;
    snapshot->duration_ns = json_get_number(summary, "duration_ns");
}

/* Returns when its window was written. */
static int64_t read_snapshot(struct kept_snapshot *snapshot, int store, const struct stat *folder) {
    int64_t written_ns = (int64_t)timespec_ns(folder->st_mtim);
    snapshot_clear(snapshot);
    snapshot->bytes = bytes_of(folder);
    g_autoptr(DIR) listing = folder_list_at(store, snapshot->id);
    if (!listing)
        return written_ns;

    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        struct stat status;
        if (fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        snapshot->bytes += bytes_of(&status);
        snapshot->deferred |= strcmp(name, SNAPSHOT_DEFERRED) == 0;
        if (strcmp(name, PART_WINDOW) == 0)
            written_ns = (int64_t)timespec_ns(status.st_mtim);
    }
    read_summary(snapshot, dirfd(listing));
    g_autofree char *modules = file_text_at(dirfd(listing), SNAPSHOT_MODULE_LIST, TEXT_BYTES_MAX);
    snapshot->modules = modules ? g_ref_string_new_intern(modules) : NULL;
    return written_ns;
}

/* Takes it from `known` if it is there. */
static struct kept_snapshot *refresh_snapshot(GHashTable *known, int store, const char *id,
                                              struct moment now) {
    struct stat folder;
    if (fstatat(store, id, &folder, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(folder.st_mode))
        return NULL;
    struct kept_snapshot *snapshot = g_hash_table_lookup(known, id);
    if (snapshot) {
        g_hash_table_steal(known, id);
    } else {
        snapshot = g_new0(struct kept_snapshot, 1);
        g_strlcpy(snapshot->id, id, sizeof snapshot->id);
        snapshot->born_ns = G_MAXINT64;
    }

    int64_t changed_ns = (int64_t)timespec_ns(folder.st_ctim);
    if (snapshot->changed_ns != changed_ns) {
        int64_t written_ns = read_snapshot(snapshot, store, &folder);
        if (snapshot->born_ns == G_MAXINT64)
            snapshot->born_ns = now.steady_ns - MAX(now.wall_ns - written_ns, 0);
        snapshot->changed_ns = ABS(now.wall_ns - changed_ns) < SETTLED_AFTER_NS ? 0 : changed_ns;
    }
    return snapshot;
}

static void list_shared(struct inventory *inventory, int store, const char *folder) {
    g_autoptr(DIR) listing = folder_list_at(store, folder);
    if (!listing)
        return;
    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        struct stat status;
        if (fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode))
            continue;
        struct shared_file *file = g_new0(struct shared_file, 1);
        file->path = g_build_filename(folder, name, NULL);
        file->name = file->path + strlen(folder) + 1;
        file->is_cached = strcmp(folder, STORE_CACHE) == 0;
        file->bytes = bytes_of(&status);
        file->used_ns = (int64_t)timespec_ns(status.st_mtim);
        inventory->bytes += file->bytes;
        g_hash_table_replace(inventory->shared, file->path, file);
    }
}

/* Adds `change` to the users of each file that `modules` lists. True if one is left with none. */
static bool count_users(struct inventory *inventory, const char *modules, int64_t change) {
    bool orphaned = false;
    g_auto(GStrv) names = g_strsplit(modules, "\n", -1);
    for (char **name = names; *name; name++) {
        for (size_t i = 0; i < G_N_ELEMENTS(shared_folders); i++) {
            g_autofree char *path = g_strconcat(shared_folders[i], "/", *name, NULL);
            struct shared_file *file = g_hash_table_lookup(inventory->shared, path);
            if (!file)
                continue;
            file->users += (uint64_t)change;
            orphaned |= file->users == 0;
        }
    }
    return orphaned;
}

/* Most snapshots have the same list, so each distinct one is split only once. */
static void add_up(struct inventory *inventory) {
    g_autoptr(GHashTable) lists = g_hash_table_new(NULL, NULL);
    TABLE_FOREACH (const struct kept_snapshot, snapshot, inventory->snapshots) {
        inventory->bytes += snapshot->bytes;
        guint holders = GPOINTER_TO_UINT(g_hash_table_lookup(lists, snapshot->modules));
        if (snapshot->modules)
            g_hash_table_insert(lists, snapshot->modules, GUINT_TO_POINTER(holders + 1));
    }
    GHashTableIter iterator;
    void *modules = NULL;
    void *holders = NULL;
    g_hash_table_iter_init(&iterator, lists);
    while (g_hash_table_iter_next(&iterator, &modules, &holders))
        count_users(inventory, modules, GPOINTER_TO_UINT(holders));
}

bool inventory_refresh(struct inventory *inventory, int store, struct moment now) {
    g_autoptr(DIR) listing = folder_list_at(store, ".");
    if (!listing)
        return false;

    /* The shared files first: one that a finalizer adds meanwhile must not look unlisted. */
    inventory->bytes = 0;
    g_hash_table_remove_all(inventory->shared);
    for (size_t i = 0; i < G_N_ELEMENTS(shared_folders); i++)
        list_shared(inventory, store, shared_folders[i]);

    g_autoptr(GHashTable) known = inventory->snapshots;
    inventory->snapshots = snapshots_new();
    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        struct kept_snapshot *snapshot =
            snapshot_id_is_valid(name) ? refresh_snapshot(known, store, name, now) : NULL;
        if (snapshot)
            g_hash_table_replace(inventory->snapshots, snapshot->id, snapshot);
    }
    add_up(inventory);
    return true;
}

bool inventory_forget_snapshot(struct inventory *inventory, struct kept_snapshot *snapshot) {
    bool orphaned = snapshot->modules && count_users(inventory, snapshot->modules, -1);
    inventory->bytes -= snapshot->bytes;
    g_hash_table_remove(inventory->snapshots, snapshot->id);
    return orphaned;
}

void inventory_forget_file(struct inventory *inventory, struct shared_file *file) {
    inventory->bytes -= file->bytes;
    g_hash_table_remove(inventory->shared, file->path);
}
