/* Who may control the daemon and read its snapshots: root, its own user, and ACCESS_GROUP. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define NO_GROUP ((gid_t)-1)

/* ACCESS_GROUP if the daemon runs as root or with that as its primary group. Anyone else's daemon
 * is private, and gets NO_GROUP. */
gid_t access_group(void);

/* Keeps new files from everyone else. */
void access_set_umask(gid_t group);

/* Whether the other end of a connected unix socket is one of those. */
bool access_allows_peer(int socket, gid_t group);
