/* The connections of contract/bus.h. A client that stops reading is dropped, never waited for. */
#pragma once

#include <glib.h>
#include <sys/types.h>
#include <systemd/sd-bus.h>

#include "common/auto.h"

struct server;

/* Serves `methods` with `user` to those whom access_allows_peer(). Does not take `listening`. NULL
 * with an error. */
struct server *server_new(sd_event *event, int listening, gid_t group, const sd_bus_vtable *methods,
                          void *user, GError **error);
void server_free(struct server *server);
DEFINE_AUTO(server)

void server_subscribe(struct server *server, sd_bus *connection);

/* Sends a signal with a NULL-terminated list of strings to the subscribers. */
void server_signal(struct server *server, const char *name, const char *const *strings);

/* A copy of `text` that D-Bus accepts as a string. */
char *bus_text(const char *text);
