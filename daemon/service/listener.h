/* The control socket. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "common/auto.h"

struct listener {
    int fd;     /* listening, and does not block */
    char *path; /* NULL if the socket is systemd's */
    ino_t inode;
};

/* The socket that systemd passed, or else a new one at `path`. Replaces the socket of a daemon
 * that died, and refuses that of one that lives. NULL with an error. */
struct listener *listener_new(const char *path, gid_t group, GError **error);

/* Removes the socket file, if it is still ours. */
void listener_free(struct listener *listener);
DEFINE_AUTO(listener)
