#include "snapshot/mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/auto.h"
#include "common/error.h"

struct mapping {
    void *start;
    size_t size;
};

static void unmap(void *data) {
    g_autofree struct mapping *mapping = data;
    munmap(mapping->start, mapping->size);
}

GBytes *file_map(int fd) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return NULL;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return NULL;
    }
    if (status.st_size == 0)
        return g_bytes_new_static("", 0);

    struct mapping mapping = {.size = (size_t)status.st_size};
    mapping.start = mmap(NULL, mapping.size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapping.start == MAP_FAILED)
        return NULL;
    return g_bytes_new_with_free_func(mapping.start, mapping.size, unmap,
                                      g_memdup2(&mapping, sizeof mapping));
}

GBytes *file_map_at(int folder, const char *name, GError **error) {
    AUTO_FD fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    GBytes *content = fd < 0 ? NULL : file_map(fd);
    if (!content)
        error_set(error, errno, "cannot read %s", name);
    return content;
}

bool write_whole(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}
