#include "finalize/shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/files.h"
#include "common/part.h"
#include "contract/snapshot.h"
#include "snapshot/mapped.h"
#include "symbols/sorted.h"

#define KEY_LENGTH_MAX 160
#define CACHE_BYTES_MAX (128U << 20)
#define CACHED_FILE_BYTES_MAX (32U << 20)
#define PART_MODULE "module"
#define PART_CACHED "cached"

struct cached_file {
    uint64_t used_ns;
    uint64_t bytes;
    char *name;
};

static int open_folder(const struct snapshot *snapshot, const char *name) {
    if (!snapshot->store)
        return -1;
    g_autofree char *path = g_build_filename(snapshot->store, name, NULL);
    if (!snapshot->read_only)
        mkdir(path, STORE_FOLDER_MODE);
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

struct shelf shelf_open(const struct snapshot *snapshot) {
    return (struct shelf){snapshot, open_folder(snapshot, STORE_MODULES),
                          open_folder(snapshot, STORE_CACHE)};
}

void shelf_close(struct shelf *shelf) {
    fd_close(&shelf->modules);
    fd_close(&shelf->cache);
}

bool shelf_key_is_valid(const char *key) {
    size_t length = strspn(key, G_CSET_DIGITS G_CSET_a_2_z "-");
    return length > 0 && length <= KEY_LENGTH_MAX && key[length] == '\0';
}

static GBytes *decode(const char *part, GBytes *stored) {
    return stored
               ? part_decode(part, g_bytes_get_data(stored, NULL), g_bytes_get_size(stored), NULL)
               : NULL;
}

static GBytes *encode(const char *part, GBytes *payload, GError **error) {
    return part_encode(part, g_bytes_get_data(payload, NULL), g_bytes_get_size(payload), error);
}

GBytes *shelf_read_module(const struct shelf *shelf, const char *name) {
    g_autofree char *packed = g_build_filename(STORE_MODULES, name, NULL);
    if (shelf->modules < 0)
        return decode(PART_MODULE, g_hash_table_lookup(shelf->snapshot->held, packed));
    /* The daemon spares recent files that no snapshot lists yet. */
    utimensat(shelf->modules, name, NULL, 0);
    return file_map_at(shelf->modules, name, NULL);
}

bool shelf_write_module(const struct shelf *shelf, const char *name, GBytes *content,
                        GError **error) {
    if (shelf->modules < 0)
        return fail(error, "cannot open the store's folder '" STORE_MODULES "'");
    return file_publish_at(shelf->modules, name, content, STORE_FILE_MODE, error);
}

bool shelf_pack_module(const char *name, GBytes *content, GHashTable *files, GError **error) {
    GBytes *stored = encode(PART_MODULE, content, error);
    if (stored)
        g_hash_table_replace(files, g_build_filename(STORE_MODULES, name, NULL), stored);
    return stored;
}

void shelf_touch_cached(const struct shelf *shelf, const char *name) {
    utimensat(shelf->cache, name, NULL, 0);
}

GBytes *shelf_read_cached_part(const struct shelf *shelf, const char *name) {
    g_autoptr(GBytes) stored = file_read_at(shelf->cache, name, CACHED_FILE_BYTES_MAX, NULL);
    shelf_touch_cached(shelf, name);
    return decode(PART_CACHED, stored);
}

static void make_room(int cache, uint64_t needed) {
    g_autoptr(DIR) listing = folder_list_at(cache, ".");
    g_autoptr(GStringChunk) names = g_string_chunk_new(4096);
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(struct cached_file));
    for (const char *name; listing && (name = folder_next(listing));) {
        struct stat status;
        if (fstatat(cache, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        struct cached_file file = {timespec_ns(status.st_mtim), (uint64_t)status.st_blocks * 512,
                                   g_string_chunk_insert(names, name)};
        g_array_append_val(files, file);
        needed += file.bytes;
    }

    g_array_sort(files, by_leading_number);
    for (guint i = 0; i < files->len && needed > CACHE_BYTES_MAX; i++) {
        unlinkat(cache, g_array_index(files, struct cached_file, i).name, 0);
        needed -= g_array_index(files, struct cached_file, i).bytes;
    }
}

void shelf_cache_file(const struct shelf *shelf, const char *name, GBytes *content) {
    if (shelf->snapshot->read_only || shelf->cache < 0 ||
        g_bytes_get_size(content) > CACHED_FILE_BYTES_MAX)
        return;
    make_room(shelf->cache, g_bytes_get_size(content));
    file_publish_at(shelf->cache, name, content, STORE_FILE_MODE, NULL);
}

void shelf_cache_part(const struct shelf *shelf, const char *name, GBytes *payload) {
    g_autoptr(GBytes) stored = encode(PART_CACHED, payload, NULL);
    if (stored)
        shelf_cache_file(shelf, name, stored);
}
