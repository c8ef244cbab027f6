/* Where the metrics endpoint listens. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>

struct address {
    struct sockaddr_storage storage;
    socklen_t size;
};

/* "on", "9473", "10.0.0.5:9473" or "[::1]:9473". What is left out is loopback and the default
 * port. No name but "localhost" is taken, since resolving one would block. */
bool address_parse(const char *text, struct address *ret, GError **error);
