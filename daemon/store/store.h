/* Where windows go: written off the event loop, published by one rename, then finalized. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/window_info.h"
#include "runtime/child.h"
#include "runtime/completion.h"

/* A snapshot as it leaves the ring. */
struct window {
    struct window_info *info;
    GBytes *window_part; /* encoded, ready to be written */
    GBytes *stacks_part;
    GArray *modules; /* struct module_file; the descriptors are the window's own */
};

/* Closes its descriptors too. */
void window_free(struct window *window);
DEFINE_AUTO(window)

void window_close_modules(struct window *window);

struct store_limits {
    /* What is kept; 0 for no limit. */
    uint64_t bytes;
    uint64_t count;
    uint64_t age_ns;
    uint64_t unwritten_bytes; /* held in memory while the disk is slow */
    /* For each run of the finalizer. */
    uint64_t finalize_timeout_ns;
    uint64_t finalize_memory_bytes;
};

/* A snapshot with which the store has finished. */
struct stored_spike {
    const char *id;
    const char *watch;    /* NULL if it is recovered */
    json_object *verdict; /* NULL if finalization is deferred or failed */
    bool recovered;       /* an earlier daemon left it unfinalized */
};

struct store_listener {
    void (*spike)(void *user, const struct stored_spike *spike);
    void (*notice)(void *user, const char *text);
    void *user;
};

struct store_setup {
    const char *path;      /* absolute; created if it is missing */
    const char *finalizer; /* the path of spikectl */
    gid_t group;           /* may read a store that has to be created; (gid_t)-1 for none */
    struct store_limits limits;
    struct store_listener listener;
};

struct store_status {
    const char *path;
    uint64_t stored;
    uint64_t bytes;
    uint64_t pending;       /* waiting to be written or finalized */
    uint64_t failed;        /* could not be written, or not finalized */
    const char *last_error; /* NULL once a later snapshot has gone through */
};

struct store;

/* NULL with an error if the path cannot be a folder. One that is full or read-only only shows in
 * the status. This is the one call that touches the disk on the caller's thread. */
struct store *store_new(sd_event *event, const struct store_setup *setup, GError **error);

/* Finishes the writes that are queued. What is not finalized yet is left to the next daemon. */
void store_free(struct store *store);
DEFINE_AUTO(store)

void store_set_limits(struct store *store, const struct store_limits *limits);

/* Holds until the event loop runs again. */
struct store_status store_status(const struct store *store);

/* Completes once the listener has heard of every window submitted so far, or it has failed. */
void store_flush(struct store *store, struct completion finished);

/* Whether so much waits to be written or finalized that another window must not be made. */
bool store_is_backed_up(const struct store *store);

/* Takes the window. It replaces a stored snapshot of the same id, which is an earlier version of
 * the same spike. `stored` gets the id once the snapshot is published. */
void store_submit(struct store *store, struct window *window, struct completion stored);
