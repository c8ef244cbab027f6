/* Large files, of which only the pages that are used should cost anything. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Maps a regular file. NULL with the errno as the error's code. */
GBytes *file_map_at(int folder, const char *name, GError **error);

/* The same for an open file, which may be closed afterwards. NULL with errno set. */
GBytes *file_map(int fd);

/* False with errno set. */
bool write_whole(int fd, const void *bytes, size_t size);
