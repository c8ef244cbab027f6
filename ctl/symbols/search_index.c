/* An index is a run of entries, each three NUL-terminated texts: a path, the stamp that it had,
 * and its build id ("" for none, FOLDER for a folder). */
#include "symbols/search_index.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/files.h"
#include "symbols/elf_file.h"

#define FOLDER "/"
#define DEPTH_MAX 64
#define INDEX_BYTES_MAX (1U << 30)
/* Time stamps advance in ticks, so one this fresh may not show the next change. */
#define SETTLING_NS (20 * MILLISECOND_NS)

struct entry {
    const char *path;
    const char *stamp;
    const char *build_id;
};

struct stamp {
    char text[40];
};

struct walk {
    GString *index;
    GHashTable *earlier; /* a path, to its stamp, which its build id follows */
    GHashTable *visited; /* folders by device and inode, since links can form loops */
    void (*counted)(void);
    size_t files;
};

static bool next_entry(GBytes *index, size_t *at, struct entry *ret) {
    size_t size = 0;
    const char *bytes = g_bytes_get_data(index, &size);
    const char **fields[] = {&ret->path, &ret->stamp, &ret->build_id};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const char *end = *at < size ? memchr(bytes + *at, '\0', size - *at) : NULL;
        if (!end)
            return false;
        *fields[i] = bytes + *at;
        *at = (size_t)(end + 1 - bytes);
    }
    return true;
}

/* "" if it cannot be relied on. */
static struct stamp stamp_of(const struct stat *status) {
    struct stamp stamp = {0};
    uint64_t changed_ns = timespec_ns(status->st_ctim);
    if (clock_ns(CLOCK_REALTIME) - changed_ns > SETTLING_NS)
        snprintf(stamp.text, sizeof stamp.text, "%" PRIx64 "-%" PRIx64, changed_ns,
                 (uint64_t)status->st_ino);
    return stamp;
}

static bool is_unchanged(const char *stamp, const struct stat *status) {
    return stamp && stamp[0] != '\0' && strcmp(stamp, stamp_of(status).text) == 0;
}

static bool is_current(GBytes *index) {
    struct entry entry;
    for (size_t at = 0; next_entry(index, &at, &entry);) {
        struct stat status;
        if (strcmp(entry.build_id, FOLDER) == 0 &&
            (stat(entry.path, &status) < 0 || !is_unchanged(entry.stamp, &status)))
            return false;
    }
    return g_bytes_get_size(index) > 0;
}

static void add_entry(struct walk *walk, const char *path, const char *stamp,
                      const char *build_id) {
    const char *fields[] = {path, stamp, build_id};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        g_string_append_len(walk->index, fields[i], (gssize)strlen(fields[i]) + 1);
}

static void add_file(struct walk *walk, const char *path, const struct stat *status) {
    if (++walk->files % 1000 == 0)
        walk->counted();
    const char *stamp = g_hash_table_lookup(walk->earlier, path);
    if (is_unchanged(stamp, status)) {
        add_entry(walk, path, stamp, stamp + strlen(stamp) + 1);
        return;
    }

    char magic[SELFMAG];
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    bool opened = fd >= 0;
    bool is_elf =
        opened && pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    AUTO(elf_file) file = is_elf ? elf_file_take(fd_steal(&fd), NULL) : NULL;
    add_entry(walk, path, opened ? stamp_of(status).text : "", file ? file->identity.build_id : "");
}

static bool add_folder(struct walk *walk, const char *path, unsigned depth) {
    g_autoptr(DIR) listing = opendir(path);
    struct stat status;
    if (!listing || fstat(dirfd(listing), &status) < 0)
        return false;
    if (!g_hash_table_add(walk->visited, g_strdup_printf("%jx:%jx", (uintmax_t)status.st_dev,
                                                         (uintmax_t)status.st_ino)))
        return true;

    add_entry(walk, path, stamp_of(&status).text, FOLDER);
    for (const char *name; walk->index->len < INDEX_BYTES_MAX && (name = folder_next(listing));) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        if (fstatat(dirfd(listing), name, &status, 0) < 0)
            continue;
        if (S_ISDIR(status.st_mode) && depth < DEPTH_MAX)
            add_folder(walk, child, depth + 1);
        else if (S_ISREG(status.st_mode))
            add_file(walk, child, &status);
    }
    return true;
}

GBytes *search_index_update(const char *folder, GBytes *earlier, void (*counted)(void),
                            GError **error) {
    if (earlier && is_current(earlier))
        return g_bytes_ref(earlier);

    g_autoptr(GHashTable) stamps = g_hash_table_new(g_str_hash, g_str_equal);
    struct entry entry;
    for (size_t at = 0; earlier && next_entry(earlier, &at, &entry);)
        g_hash_table_insert(stamps, (gpointer)entry.path, (gpointer)entry.stamp);

    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct walk walk = {g_string_new(NULL), stamps, visited, counted, 0};
    if (add_folder(&walk, folder, 0))
        return g_string_free_to_bytes(walk.index);
    error_set(error, errno, "cannot read it");
    g_string_free(walk.index, TRUE);
    return NULL;
}

void search_index_find(GBytes *index, const char *build_id, const char *const *names,
                       GPtrArray *by_id, GPtrArray *by_name) {
    struct entry entry;
    for (size_t at = 0; next_entry(index, &at, &entry);) {
        const char *slash = strrchr(entry.path, '/');
        if (build_id[0] != '\0' && strcmp(entry.build_id, build_id) == 0)
            g_ptr_array_add(by_id, (gpointer)entry.path);
        else if (slash && g_strv_contains(names, slash + 1))
            g_ptr_array_add(by_name, (gpointer)entry.path);
    }
}
