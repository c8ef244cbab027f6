/* Finding the other files of this installation. */
#pragma once

#include <glib.h>

enum installed_file {
    INSTALLED_DAEMON,
    INSTALLED_CTL,
    INSTALLED_COLLECTOR,
};

/* Its absolute path: beside the running program, else under the program's prefix, else under the
 * prefix it was built for. NULL with an error. */
char *installed_path(enum installed_file file, GError **error);
