/* The build id of every file below a search folder. */
#pragma once

#include <glib.h>

/* The index of `folder` (an absolute path) as it is now. `earlier`, which may be NULL, is returned
 * as it is if no folder has changed; otherwise only new and changed files are read. Calls
 * `counted` for each thousand files. NULL with an error if the folder cannot be read. */
GBytes *search_index_update(const char *folder, GBytes *earlier, void (*counted)(void),
                            GError **error);

/* Adds to `by_id` the paths with this build id, and to `by_name` the others whose last component is
 * in the NULL-terminated `names`. They point into the index. */
void search_index_find(GBytes *index, const char *build_id, const char *const *names,
                       GPtrArray *by_id, GPtrArray *by_name);
