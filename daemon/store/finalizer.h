/* One run of `spikectl finalize` at a time. */
#pragma once

#include "store/disk.h"
#include "store/store.h"

/* What the finalizer needs to know of a snapshot. */
struct finalization {
    const char *id;
    const GArray *modules; /* struct module_file, or NULL */
    bool keep_only;
    struct store_owner owner;
};

/* `verdict` is NULL with `keep_only` or an error. Neither is kept. */
typedef void (*finalizer_done)(void *user, json_object *verdict, const GError *error);

struct finalizer {
    sd_event *event;
    const struct store_setup *setup;
    finalizer_done done;
    void *user;
    /* While one runs: */
    struct child *child;
    bool keep_only;
};

/* False with an error, and then `done` is not called. */
bool finalizer_start(struct finalizer *finalizer, const struct finalization *work, GError **error);

/* `done` is not called. An interrupted finalization loses nothing. */
void finalizer_cancel(struct finalizer *finalizer);
