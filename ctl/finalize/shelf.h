/* The two folders that the snapshots of a store share: kept modules, and the cache. A file in them
 * appears by one rename and is right whoever wrote it, so finalizers need no lock between them. */
#pragma once

#include "snapshot/snapshot.h"

/* After a module's key: a copy of its file, and its debug data decompressed. */
#define SHELF_COPY_SUFFIX ".debug"
#define SHELF_INFLATED_SUFFIX ".inflated"

struct shelf {
    const struct snapshot *snapshot; /* a pack's modules are among its held files */
    int modules;                     /* -1 if the folder is not there, like the next */
    int cache;
};

/* Creates the folders where it may. */
struct shelf shelf_open(const struct snapshot *snapshot);
void shelf_close(struct shelf *shelf);

/* Whether `key` can name a module. */
bool shelf_key_is_valid(const char *key);

/* The content of a kept file, or NULL. */
GBytes *shelf_read_module(const struct shelf *shelf, const char *name);
bool shelf_write_module(const struct shelf *shelf, const char *name, GBytes *content,
                        GError **error);

/* Adds a kept file to those for pack_write(). */
bool shelf_pack_module(const char *name, GBytes *content, GHashTable *files, GError **error);

/* Marks a file in the cache as used. */
void shelf_touch_cached(const struct shelf *shelf, const char *name);

/* The payload of a part in the cache, or NULL if it is missing or corrupt. */
GBytes *shelf_read_cached_part(const struct shelf *shelf, const char *name);

/* These make room by removing the files that were used least recently. A failure is harmless. */
void shelf_cache_part(const struct shelf *shelf, const char *name, GBytes *payload);
void shelf_cache_file(const struct shelf *shelf, const char *name, GBytes *content);
