/* What the libFuzzer targets share. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);

/* The path of a file in memory that holds these bytes until the next call. */
static inline const char *file_holding(const void *data, size_t size) {
    static int fd = -1;
    static char path[32];
    if (fd < 0) {
        fd = memfd_create("input", 0);
        g_snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    g_assert_true(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    return path;
}

/* Input is either accepted, or refused with a message. Clears the error. */
static inline bool accepted(bool succeeded, GError **error) {
    g_assert_true(succeeded ? !*error : *error && (*error)->message[0] != '\0');
    g_clear_error(error);
    return succeeded;
}
