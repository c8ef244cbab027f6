#include "process/marker_search.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "common/files.h"
#include "common/foreach.h"
#include "process/opener.h"

#define CHANNEL_PATH "/memfd:" CHANNEL_MEMFD_NAME " (deleted)"

struct search {
    int thread;
    const struct proc_identity *identity;
    GPtrArray *readers;
};

/* Reading a mapping of any other kind of file can fault or block at the process's will. */
static bool is_safe_to_map(int fd) {
    int seals = fcntl(fd, F_GET_SEALS);
    struct statfs filesystem;
    struct stat status;
    return seals >= 0 && (seals & F_SEAL_SHRINK) && fstatfs(fd, &filesystem) == 0 &&
           filesystem.f_type == TMPFS_MAGIC && fstat(fd, &status) == 0 &&
           (size_t)status.st_size >= sizeof(struct channel);
}

static void consider(struct search *search, int taken_fd, const struct stat *status) {
    AUTO_FD fd = taken_fd;
    if (fd < 0 || search->readers->len == CHANNELS_PER_PROCESS || !is_safe_to_map(fd))
        return;
    ARRAY_FOREACH (const struct marker_reader, known, search->readers)
        if (marker_reader_identity(known) == status->st_ino)
            return;

    const struct channel *channel = mmap(NULL, sizeof *channel, PROT_READ, MAP_SHARED, fd, 0);
    if (channel == MAP_FAILED)
        return;
    /* A forked child has its parent's until it makes its own. */
    if (atomic_load(&channel->magic) != CHANNEL_MAGIC ||
        channel->pid != search->identity->inner_pid) {
        munmap((void *)channel, sizeof *channel);
        return;
    }
    g_ptr_array_add(search->readers,
                    marker_reader_new(channel, status->st_ino, search->identity->clock_offset_ns));
}

static void search_descriptors(struct search *search) {
    g_autoptr(DIR) descriptors = folder_list_at(search->thread, "fd");
    for (const char *name = NULL; descriptors && (name = folder_next(descriptors));) {
        char target[sizeof CHANNEL_PATH + 1] = {0};
        struct stat status;
        if (readlinkat(dirfd(descriptors), name, target, sizeof target - 1) > 0 &&
            strcmp(target, CHANNEL_PATH) == 0)
            consider(search, open_linked(dirfd(descriptors), name, &status), &status);
    }
}

static void consider_mapping(void *user, const struct record_mapping *mapping,
                             const char *permissions G_GNUC_UNUSED) {
    struct search *search = user;
    struct stat status;
    if (strcmp(mapping->path, CHANNEL_PATH) == 0)
        consider(search, open_mapped(search->thread, mapping->start, mapping->end, &status),
                 &status);
}

GPtrArray *marker_search(int folder, const struct proc_identity *identity, bool reads_maps) {
    AUTO_FD thread = proc_open_live_thread(folder);
    struct search search = {
        .thread = thread,
        .identity = identity,
        .readers = g_ptr_array_new_with_free_func((GDestroyNotify)marker_reader_free),
    };
    if (thread >= 0)
        search_descriptors(&search);
    if (thread >= 0 && reads_maps && search.readers->len == 0)
        proc_read_maps(folder, consider_mapping, &search);
    return search.readers;
}
