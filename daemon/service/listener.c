#include "service/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "common/error.h"
#include "service/access.h"

#define SOCKET_TYPE (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

static bool remove_if_stale(const struct sockaddr_un *address, GError **error) {
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) < 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return fail(error, "%s exists and is not a socket; choose another --socket", path);
    AUTO_FD probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (connect(probe, address, sizeof *address) == 0 || errno != ECONNREFUSED)
        return fail(error, "another spiked is listening on %s; stop it, or choose another --socket",
                    path);
    unlink(path);
    return true;
}

/* Returns 0 or an errno. */
static int create_parent(const char *path) {
    g_autofree char *parent = g_path_get_dirname(path);
    mode_t mask = umask(S_IWGRP | S_IWOTH);
    int failure = g_mkdir_with_parents(parent, ACCESSPERMS) < 0 ? errno : 0;
    umask(mask);
    return failure;
}

static bool create(struct listener *listener, const char *path, gid_t group, GError **error) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return fail(error, "the socket path %s is too long; the limit is %zu bytes", path,
                    sizeof address.sun_path - 1);
    if (!remove_if_stale(&address, error))
        return false;

    int failure = create_parent(path);
    listener->fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    mode_t mask = umask(S_IXUSR | (group == NO_GROUP ? S_IRWXG : S_IXGRP) | S_IRWXO);
    if (!failure && bind(listener->fd, &address, sizeof address) < 0)
        failure = errno;
    umask(mask);
    if (failure == EACCES)
        return fail(error, "may not create %s; run as root, or give a --socket and a --store",
                    path);
    if (failure || listen(listener->fd, SOMAXCONN) < 0)
        return fail_errno(error, failure ? failure : errno, "cannot listen on %s", path);

    struct stat status = {0};
    lstat(path, &status);
    listener->path = g_strdup(path);
    listener->inode = status.st_ino;
    return group == NO_GROUP || lchown(path, (uid_t)-1, group) == 0 || errno == EPERM ||
           errno == EINVAL || fail_errno(error, errno, "cannot set the group of %s", path);
}

static bool inherit(struct listener *listener, int count, GError **error) {
    if (count != 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, true, NULL, 0) <= 0)
        return fail(error, "socket activation must pass one listening unix stream socket");
    listener->fd = SD_LISTEN_FDS_START;
    return fcntl(listener->fd, F_SETFL, O_NONBLOCK) == 0 ||
           fail_errno(error, errno, "cannot use the socket that was passed");
}

struct listener *listener_new(const char *path, gid_t group, GError **error) {
    AUTO(listener) listener = g_new0(struct listener, 1);
    listener->fd = -1;
    int passed = sd_listen_fds(true);
    bool listening =
        passed > 0 ? inherit(listener, passed, error) : create(listener, path, group, error);
    return listening ? g_steal_pointer(&listener) : NULL;
}

void listener_free(struct listener *listener) {
    if (!listener)
        return;
    struct stat status;
    if (listener->path && lstat(listener->path, &status) == 0 && status.st_ino == listener->inode)
        unlink(listener->path);
    fd_close(&listener->fd);
    g_free(listener->path);
    g_free(listener);
}
