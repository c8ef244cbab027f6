/* The configuration: one file, then the *.conf files of FILE.d in order of name. */
#pragma once

#include "store/store.h"
#include "watch/recorder.h"

#define DEFAULT_CONFIG "/etc/spiked/spiked.conf"

struct configured_watch {
    char *name;
    char *place; /* "FILE:LINE" of its first heading */
    struct watch_options *options;
};

struct config {
    char *socket;
    char *store;
    char *metrics;   /* "ADDRESS:PORT" with a numeric address, or NULL */
    char **on_spike; /* a program and its arguments, or NULL */
    uint64_t on_spike_timeout_ns;
    struct recorder_limits recorder;
    struct store_limits store_limits;
    GPtrArray *watches; /* struct configured_watch */
};

/* The defaults. */
struct config *config_new(void);
void config_free(struct config *config);
DEFINE_AUTO(config)

/* NULL with an error that starts with the file and the line. With `optional`, a missing main file
 * counts as an empty one. */
struct config *config_load(const char *path, bool optional, GError **error);

/* NULL if there is none. */
struct configured_watch *config_watch(const struct config *config, const char *name);
