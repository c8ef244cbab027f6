/* A connection to the daemon, and the calls of contract/bus.h. Errors are worded for the user. */
#pragma once

#include <sys/types.h>
#include <systemd/sd-event.h>

#include "common/json.h"
#include "contract/options.h"

struct client;

/* NULL for DEFAULT_SOCKET. */
struct client *client_connect(const char *socket_path, GError **error);
void client_free(struct client *client);
DEFINE_AUTO(client)

/* The process that listens at the other end. */
pid_t client_peer(const struct client *client);

/* Relative paths among the options are sent as absolute ones. */
bool client_watch(struct client *client, const char *name, const struct watch_options *options,
                  GError **error);

/* Calls a method that returns nothing and takes a watch's name, or with NULL no argument. */
bool client_request(struct client *client, const char *method, const char *name, GError **error);

/* The id of the new snapshot, or NULL. */
char *client_dump(struct client *client, const char *name, GError **error);

json_object *client_status(struct client *client, GError **error);

/* Called on the event loop. */
struct client_listener {
    void (*spike)(void *user, const char *id, const char *verdict); /* "" if not finalized */
    void (*notice)(void *user, const char *text);
    void (*flushed)(void *user, const char *failure); /* NULL on success */
    void *user;
};

bool client_subscribe(struct client *client, sd_event *event, struct client_listener listener,
                      GError **error);

/* After client_subscribe(). Returns at once; `flushed` follows the last pending `spike`. */
bool client_flush(struct client *client, GError **error);
