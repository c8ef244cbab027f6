/* The files that watched processes have mapped, held open so that a deleted or replaced one can
 * still be read. Each is held once, however many map it. Event loop only. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/stat.h>

#include "common/auto.h"

struct held_files;

struct held_file {
    int fd;
    uint64_t serial; /* never used for another */
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t modified_ns;
    struct held_files *set;
};

/* Holds at most `limit` at a time. */
struct held_files *held_files_new(size_t limit);
/* Files that are still referred to stay open until they are not. */
void held_files_free(struct held_files *set);

/* Takes `fd`, whose fstat() is `status`, and returns a reference, or NULL at the limit. */
struct held_file *held_files_take(struct held_files *set, int fd, const struct stat *status);

/* How many were turned away. */
uint64_t held_files_refused(const struct held_files *set);

struct held_file *held_file_ref(struct held_file *file);
void held_file_unref(struct held_file *file);
