/* Files below an open folder. */
#pragma once

#include <dirent.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

/* The whole of a regular or /proc file of at most `limit` bytes, followed by a NUL that is not
 * counted. NULL with the errno as the error's code. */
GBytes *file_read_at(int folder, const char *name, size_t limit, GError **error);

/* The same as a string, or NULL. */
char *file_text_at(int folder, const char *name, size_t limit);

/* Creates a file that must not exist, fills it and syncs it. A failure may leave it behind. */
bool file_create_at(int folder, const char *name, GBytes *content, mode_t mode, GError **error);

/* Creates or replaces a file so that readers, and the disk after a crash, see all of it or none. */
bool file_publish_at(int folder, const char *name, GBytes *content, mode_t mode, GError **error);

/* NULL with errno set. Does not follow a symbolic link in the last component. */
DIR *folder_list_at(int folder, const char *name);

/* The name of the next entry other than "." and "..", or NULL. */
const char *folder_next(DIR *listing);

/* Removes a file, or a folder and the files in it. True if it is gone. */
bool folder_remove_at(int folder, const char *name);
