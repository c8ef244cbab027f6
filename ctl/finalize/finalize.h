/* From a stored window to named stacks: keep the modules, unwind, resolve. */
#pragma once

#include "snapshot/snapshot.h"

/* A module's file, already open. */
struct module_descriptor {
    uint32_t module; /* index into the snapshot's modules */
    int fd;
};

/* All zero is the default. */
struct finalize_options {
    const GArray *descriptors;      /* struct module_descriptor; they stay the caller's */
    const char *const *search_dirs; /* NULL-terminated; searched besides the snapshot's own */
    bool keep_only;                 /* only save what a later finalization needs */
    bool timings;                   /* say on standard error where the time went */
    uint64_t module_timeout_ns;     /* the longest that one step may take for one module */
};

/* Does the steps that are still missing and resolves the names anew, which leaves
 * snapshot->stacks set (except with `keep_only`). `options` may be NULL. What went wrong with a
 * single module is a warning in the stack table, not a failure. An interruption loses nothing, and
 * a second finalizer of the same snapshot waits for the first. A snapshot that cannot be written
 * to, such as one from a pack, is finalized in memory. Forks, so call it with one thread only. */
bool finalize_snapshot(struct snapshot *snapshot, const struct finalize_options *options,
                       GError **error);
