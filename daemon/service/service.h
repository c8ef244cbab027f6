/* The daemon put together: the recorder and the store, and all that faces the operator. */
#pragma once

#include "config/config.h"
#include "service/server.h"
#include "service/status.h"

/* The command line. NULL where a flag was not given. */
struct flags {
    char *config;
    char *socket;
    char *store;
    char *capture;
    gboolean quiet;
};

/* The configuration with the flags laid over it, or NULL with an error. A daemon with a socket of
 * its own is somebody's private one, and reads no file unless it is given one. */
struct config *flags_load_config(const struct flags *flags, GError **error);

struct service {
    sd_event *event;
    const struct flags *flags;
    struct config *config;
    char *config_error;
    uint64_t started_ns;
    bool to_journal;
    struct listener *listener;
    struct server *server;
    struct store *store;
    struct recorder *recorder;
    struct lineup *lineup;
    struct hook *hook;
    struct tally *tally;
    struct endpoint *endpoint;
};

/* Keeps `flags`. Tells systemd once the configured watches have started. NULL with an error. */
struct service *service_new(sd_event *event, const struct flags *flags, GError **error);
void service_free(struct service *service);
DEFINE_AUTO(service)

/* A configuration that cannot be read changes nothing. Failures are logged as well. */
void service_reload(struct service *service, struct completion reloaded);

/* Completes once every spike seen so far is stored and finalized. */
void service_flush(struct service *service, struct completion flushed);

struct status *service_status(struct service *service);
