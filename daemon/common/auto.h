/* Scope-bound cleanup for what GLib's g_autoptr does not cover. */
#pragma once

#include <glib.h>
#include <unistd.h>

/* After DEFINE_AUTO(thing), `AUTO(thing) t = ...` is a struct thing * that gets thing_free(). */
#define DEFINE_AUTO(type)                                        \
    static inline void type##_auto_free(struct type **pointer) { \
        if (*pointer)                                            \
            type##_free(*pointer);                               \
    }
#define AUTO(type) __attribute__((cleanup(type##_auto_free), unused)) struct type *

/* Closes the descriptor unless it is negative, and leaves -1 behind. */
static inline void fd_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline int fd_steal(int *fd) {
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

#define AUTO_FD __attribute__((cleanup(fd_close))) int
