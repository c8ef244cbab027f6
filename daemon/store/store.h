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

struct store;

/* Whether so much waits to be written or finalized that another window must not be made. */
bool store_is_backed_up(const struct store *store);

/* Takes the window. It replaces a stored snapshot of the same id, which is an earlier version of
 * the same spike. `stored` gets the id once the snapshot is published. */
void store_submit(struct store *store, struct window *window, struct completion stored);
