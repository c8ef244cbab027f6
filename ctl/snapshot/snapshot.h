/* One snapshot, checked and in memory. */
#pragma once

#include "common/record.h"
#include "common/window_info.h"
#include "snapshot/stacks.h"

struct snapshot {
    char *store;    /* path of the store it lies in, or NULL */
    int folder;     /* its own folder, or -1 */
    char *pack;     /* path of the pack it came from, or NULL */
    bool read_only; /* it has no folder that may be written to, so new parts go to `held` */
    /* Encoded parts that are in memory only, by name. They hide those in the folder. */
    GHashTable *held;
    struct window_info *info;
    GBytes *window;     /* the payload that `records` point into */
    GPtrArray *records; /* const struct record *, each one sound, in order of time_ns */
    /* Stack N is at index N - 1. NULL until stacks_load() or finalization sets it. */
    struct stack_table *stacks;
};

/* Reads the window part. The error names the snapshot and what is wrong with it. */
struct snapshot *snapshot_open(const char *store, const char *id, GError **error);

/* The same from a window's payload, which it keeps a reference to. It has no folder or store. */
struct snapshot *snapshot_from_window(GBytes *window, GError **error);

void snapshot_free(struct snapshot *snapshot);
DEFINE_AUTO(snapshot)

bool snapshot_has_part(const struct snapshot *snapshot, const char *name);

/* One part as it is stored, unchecked, or NULL. */
GBytes *snapshot_stored_part(const struct snapshot *snapshot, const char *name, GError **error);

/* Removes a part for good, once what was written before it is on the disk. */
bool snapshot_remove_part(const struct snapshot *snapshot, const char *name, GError **error);

/* The payload of one part, or NULL. The error's code is ENOENT if the part is not there. */
GBytes *snapshot_read_part(const struct snapshot *snapshot, const char *name, GError **error);
bool snapshot_write_part(const struct snapshot *snapshot, const char *name, const void *payload,
                         size_t size, GError **error);

/* The user stack that `record` refers to, or NULL if it has none or it is not unwound yet. */
const struct stack *snapshot_user_stack(const struct snapshot *snapshot,
                                        const struct record *record);

/* Kernel frame `index` of `record`, leaf first, or NULL past the last. */
const struct kernel_symbol *snapshot_kernel_frame(const struct snapshot *snapshot,
                                                  const struct record *record, size_t index);
