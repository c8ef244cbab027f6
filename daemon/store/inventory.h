/* What the store holds, kept between sweeps so that each reads only what has changed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/auto.h"
#include "contract/snapshot.h"

/* A reading of both clocks. The wall clock dates a snapshot once, when it is first seen; from then
 * on it ages by the steady one. */
struct moment {
    int64_t wall_ns;
    int64_t steady_ns;
};

struct kept_snapshot {
    char id[SNAPSHOT_ID_SIZE];
    bool finalized;
    bool deferred;
    int64_t born_ns; /* on the steady clock, so it may be negative */
    uint64_t bytes;
    char *signature; /* a GRefString, or NULL */
    uint64_t duration_ns;
    char *modules;      /* the text of its module list as a GRefString, or NULL */
    int64_t changed_ns; /* of its folder when it was read; 0 to read it again */
};

/* A file in one of the folders that snapshots share. */
struct shared_file {
    char *path; /* from the store */
    const char *name;
    bool is_cached;
    uint64_t bytes;
    int64_t used_ns; /* on the wall clock */
    uint64_t users;  /* the snapshots that list it */
};

struct inventory {
    GHashTable *snapshots; /* id to struct kept_snapshot */
    GHashTable *shared;    /* path to struct shared_file */
    uint64_t bytes;        /* of both */
};

struct inventory *inventory_new(void);
void inventory_free(struct inventory *inventory);
DEFINE_AUTO(inventory)

/* Blocks. Leaves the inventory as it was if the store cannot be listed. */
bool inventory_refresh(struct inventory *inventory, int store, struct moment now);

/* These follow a removal from the disk, and free their argument. The first says whether a
 * shared file has lost its last user. */
bool inventory_forget_snapshot(struct inventory *inventory, struct kept_snapshot *snapshot);
void inventory_forget_file(struct inventory *inventory, struct shared_file *file);
