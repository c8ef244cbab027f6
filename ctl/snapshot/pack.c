#include "snapshot/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/error.h"
#include "common/files.h"
#include "common/part.h"
#include "common/quantity.h"
#include "contract/snapshot.h"
#include "snapshot/layout.h"
#include "snapshot/mapped.h"

#define PACK_MAGIC "SPKPACK\n"
#define PACK_BYTES_MAX (2ULL << 30)
#define PACK_FILES_MAX 16384

struct pack_header {
    char magic[8];
    uint32_t version;
    uint32_t files;
};

/* Followed by the name with its NUL, then the content, each padded to eight bytes. */
struct pack_entry {
    uint32_t name_bytes;
    uint32_t content_bytes;
};

static bool read_entries(GBytes *pack, GHashTable *files, GError **error) {
    struct layout_reader reader = layout_read(pack);
    const struct pack_header *header = layout_take(&reader, 1, sizeof *header);
    if (!header || memcmp(header->magic, PACK_MAGIC, sizeof header->magic) != 0)
        return fail(error, "it is not a pack; `spikectl pack ID` makes one");
    if (header->version > SNAPSHOT_FORMAT_VERSION)
        return fail(error,
                    "it has format version %u, and this release reads up to %d; upgrade spiked",
                    header->version, SNAPSHOT_FORMAT_VERSION);
    if (header->files > PACK_FILES_MAX)
        return fail(error, "it is corrupt (it claims %u files)", header->files);

    for (uint32_t i = 0; i < header->files; i++) {
        const struct pack_entry *entry = layout_take(&reader, 1, sizeof *entry);
        struct strings name = layout_take_strings(&reader, entry ? entry->name_bytes : 0);
        const char *content = layout_take(&reader, entry ? entry->content_bytes : 0, 1);
        if (!entry || reader.failed)
            return fail(error, "it is truncated or corrupt; copy it again");
        size_t offset = (size_t)(content - (const char *)header);
        g_hash_table_replace(files, g_strdup(name.bytes),
                             g_bytes_new_from_bytes(pack, offset, entry->content_bytes));
    }
    return reader.left == 0 || fail(error, "it is corrupt (data after its end)");
}

static struct snapshot *unpack(GBytes *pack, GError **error) {
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    if (!read_entries(pack, files, error))
        return NULL;
    GBytes *stored = g_hash_table_lookup(files, PART_WINDOW);
    if (!stored) {
        error_set(error, 0, "it is corrupt (no window)");
        return NULL;
    }

    g_autoptr(GBytes) window =
        part_decode(PART_WINDOW, g_bytes_get_data(stored, NULL), g_bytes_get_size(stored), error);
    struct snapshot *snapshot = window ? snapshot_from_window(window, error) : NULL;
    if (snapshot) {
        g_hash_table_unref(snapshot->held);
        snapshot->held = g_steal_pointer(&files);
    }
    return snapshot;
}

struct snapshot *pack_open(const char *path, GError **error) {
    g_autoptr(GBytes) pack = file_map_at(AT_FDCWD, path, error);
    if (!pack)
        return NULL;
    struct snapshot *snapshot = unpack(pack, error);
    if (snapshot)
        snapshot->pack = g_strdup(path);
    else
        g_prefix_error(error, "%s: ", path);
    return snapshot;
}

static GBytes *pack_bytes(GHashTable *files) {
    struct pack_header header = {.version = SNAPSHOT_FORMAT_VERSION,
                                 .files = g_hash_table_size(files)};
    memcpy(header.magic, PACK_MAGIC, sizeof header.magic);
    g_autoptr(GByteArray) pack = g_byte_array_new();
    layout_put(pack, &header, sizeof header);

    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(files), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next) {
        size_t size = 0;
        const void *content = g_bytes_get_data(g_hash_table_lookup(files, name->data), &size);
        if (pack->len + size > PACK_BYTES_MAX)
            return NULL;
        struct pack_entry entry = {(uint32_t)strlen(name->data) + 1, (uint32_t)size};
        layout_put(pack, &entry, sizeof entry);
        layout_put(pack, name->data, entry.name_bytes);
        layout_put(pack, content, size);
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&pack));
}

bool pack_write(const char *path, GHashTable *files, GError **error) {
    g_autoptr(GBytes) pack = pack_bytes(files);
    if (!pack)
        return fail(error, "the pack would be larger than %s", format_size(PACK_BYTES_MAX).text);

    if (!path)
        return write_whole(STDOUT_FILENO, g_bytes_get_data(pack, NULL), g_bytes_get_size(pack)) ||
               fail_errno(error, errno, "cannot write the output");

    /* A device, pipe or link is written to, not replaced. */
    bool special =
        g_file_test(path, G_FILE_TEST_IS_SYMLINK) ||
        (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR));
    mode_t mode = g_hash_table_contains(files, PART_STACKS) ? STORE_SECRET_MODE : 0666;
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    AUTO_FD fd = special ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode)
                         : open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && !special)
        return file_publish_at(fd, name, pack, mode, error);
    if (fd < 0 || !write_whole(fd, g_bytes_get_data(pack, NULL), g_bytes_get_size(pack)))
        return fail_errno(error, errno, "cannot write %s", path);
    return true;
}
