/* The spiked that `spikectl run` starts for itself. It ends with its parent, and is out of reach
 * of the terminal's signals. */
#pragma once

#include "client/client.h"

struct private_daemon {
    pid_t pid;
    char *socket_path;
    char *folder; /* a temporary one around the socket, or NULL */
    struct client *client;
};

/* Returns once the daemon answers, or NULL. A NULL `socket_path` takes a temporary one. */
struct private_daemon *private_daemon_start(const char *socket_path, const char *store,
                                            enum capture_choice capture, GError **error);

/* Whether it has exited. It stays a zombie until it is freed. */
bool private_daemon_has_ended(const struct private_daemon *daemon);

/* Ends it and waits for that. */
void private_daemon_free(struct private_daemon *daemon);
DEFINE_AUTO(private_daemon)
