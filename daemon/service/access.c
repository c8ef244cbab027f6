#include "service/access.h"

#include <glib.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "contract/bus.h"

gid_t access_group(void) {
    const struct group *group = getgrnam(ACCESS_GROUP);
    return group && (geteuid() == 0 || getegid() == group->gr_gid) ? group->gr_gid : NO_GROUP;
}

void access_set_umask(gid_t group) {
    umask(group == NO_GROUP && geteuid() != 0 ? S_IRWXG | S_IRWXO : S_IWGRP | S_IRWXO);
}

static bool peer_is_member(int socket, gid_t group) {
    socklen_t size = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    g_autofree gid_t *groups = g_malloc(size);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        return false;
    for (size_t i = 0; groups && i < size / sizeof *groups; i++)
        if (groups[i] == group)
            return true;
    return false;
}

bool access_allows_peer(int socket, gid_t group) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    return peer.uid == 0 || peer.uid == geteuid() ||
           (group != NO_GROUP && (peer.gid == group || peer_is_member(socket, group)));
}
