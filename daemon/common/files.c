#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/auto.h"
#include "common/error.h"

#define SMALLEST_READ_BYTES 4096

static int read_all(int fd, size_t limit, char **buffer, size_t *size) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    if ((size_t)status.st_size > limit)
        return EFBIG;

    size_t capacity = 0;
    for (;;) {
        if (*size == capacity) {
            capacity = MAX(2 * capacity, (size_t)status.st_size + SMALLEST_READ_BYTES);
            char *grown = realloc(*buffer, capacity);
            if (!grown)
                return ENOMEM;
            *buffer = grown;
        }
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, *buffer + *size, capacity - *size));
        if (count < 0)
            return errno;
        if (count == 0) {
            (*buffer)[*size] = '\0';
            return 0;
        }
        *size += (size_t)count;
        if (*size > limit)
            return EFBIG;
    }
}

GBytes *file_read_at(int folder, const char *name, size_t limit, GError **error) {
    g_autofree char *buffer = NULL;
    size_t size = 0;
    AUTO_FD fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    int failure = fd < 0 ? errno : read_all(fd, limit, &buffer, &size);
    if (failure) {
        error_set(error, failure, "cannot read %s", name);
        return NULL;
    }
    return g_bytes_new_take(g_steal_pointer(&buffer), size);
}

char *file_text_at(int folder, const char *name, size_t limit) {
    size_t size = 0;
    GBytes *content = file_read_at(folder, name, limit, NULL);
    return content ? g_bytes_unref_to_data(content, &size) : NULL;
}

static int create(int folder, const char *name, GBytes *content, mode_t mode) {
    AUTO_FD fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno;

    size_t size = 0;
    const char *bytes = g_bytes_get_data(content, &size);
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes + done, size - done));
        if (count < 0)
            return errno;
        done += (size_t)count;
    }
    return fsync(fd) < 0 ? errno : 0;
}

bool file_create_at(int folder, const char *name, GBytes *content, mode_t mode, GError **error) {
    int failure = create(folder, name, content, mode);
    return failure == 0 || fail_errno(error, failure, "cannot write %s", name);
}

bool file_publish_at(int folder, const char *name, GBytes *content, mode_t mode, GError **error) {
    char draft[48];
    /* Forked writers draw the same random numbers. */
    snprintf(draft, sizeof draft, ".draft-%d-%08x%08x", getpid(), g_random_int(), g_random_int());
    int failure = create(folder, draft, content, mode);
    if (failure == 0 && renameat(folder, draft, folder, name) < 0)
        failure = errno;
    if (failure == 0)
        return true;
    unlinkat(folder, draft, 0);
    return fail_errno(error, failure, "cannot write %s", name);
}

DIR *folder_list_at(int folder, const char *name) {
    AUTO_FD fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        fd_steal(&fd);
    return listing;
}

const char *folder_next(DIR *listing) {
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

bool folder_remove_at(int folder, const char *name) {
    g_autoptr(DIR) listing = folder_list_at(folder, name);
    if (listing)
        for (const char *file = folder_next(listing); file; file = folder_next(listing))
            unlinkat(dirfd(listing), file, 0);
    return unlinkat(folder, name, listing ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT;
}
