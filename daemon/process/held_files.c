#include "process/held_files.h"

#include "common/clock.h"
#include "common/foreach.h"

struct held_files {
    GHashTable *files;
    size_t limit;
    uint64_t last_serial;
    uint64_t refused;
};

static guint hash_file(gconstpointer file) {
    return g_int64_hash(&((const struct held_file *)file)->inode);
}

/* A file that was rewritten in place is another file. */
static gboolean files_are_equal(gconstpointer first, gconstpointer second) {
    const struct held_file *a = first;
    const struct held_file *b = second;
    return a->device == b->device && a->inode == b->inode && a->size == b->size &&
           a->modified_ns == b->modified_ns;
}

struct held_files *held_files_new(size_t limit) {
    struct held_files *set = g_new0(struct held_files, 1);
    set->files = g_hash_table_new(hash_file, files_are_equal);
    set->limit = limit;
    return set;
}

void held_files_free(struct held_files *set) {
    if (!set)
        return;
    TABLE_FOREACH (struct held_file, file, set->files)
        file->set = NULL;
    g_hash_table_unref(set->files);
    g_free(set);
}

struct held_file *held_files_take(struct held_files *set, int fd, const struct stat *status) {
    struct held_file wanted = {
        .fd = fd,
        .device = status->st_dev,
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .modified_ns = timespec_ns(status->st_mtim),
        .set = set,
    };
    struct held_file *file = g_hash_table_lookup(set->files, &wanted);
    if (file || g_hash_table_size(set->files) >= set->limit) {
        close(fd);
        set->refused += !file;
        return held_file_ref(file);
    }
    wanted.serial = ++set->last_serial;
    file = g_rc_box_dup(sizeof wanted, &wanted);
    g_hash_table_add(set->files, file);
    return file;
}

uint64_t held_files_refused(const struct held_files *set) {
    return set->refused;
}

struct held_file *held_file_ref(struct held_file *file) {
    return file ? g_rc_box_acquire(file) : NULL;
}

static void close_file(gpointer pointer) {
    struct held_file *file = pointer;
    if (file->set)
        g_hash_table_remove(file->set->files, file);
    close(file->fd);
}

void held_file_unref(struct held_file *file) {
    if (file)
        g_rc_box_release_full(file, close_file);
}
