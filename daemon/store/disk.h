/* The store's folder. Every call may block, and is safe beside other daemons that share it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* An empty file in a snapshot that no daemon is to finalize. */
#define SNAPSHOT_DEFERRED "deferred"
#define FINALIZE_RETRIES_MAX 2

/* Root writes and finalizes as whoever owns the folder, because a finalizer without capabilities
 * could not enter it otherwise. Both are 0 where that is not needed. */
struct store_owner {
    uid_t user;
    gid_t group;
};

/* A snapshot that is waiting for our finalizer. While `lock` is open no daemon evicts it, and no
 * other one finalizes it. */
struct claim {
    int lock;
    struct store_owner owner;
};

void claim_release(struct claim *claim);

struct draft {
    const char *id;
    GBytes *window_part;
    GBytes *stacks_part; /* or NULL */
    bool deferred;
};

/* Opens the store, and first creates it if it is missing; see struct store_setup for `group`. */
int disk_open(const char *path, gid_t group, GError **error);

/* After a failure or a crash the store holds all of the snapshot, or what it held before. */
bool disk_publish(int store, const struct draft *draft, struct claim *ret, GError **error);

/* False if the snapshot is gone, finalized or claimed, or has been retried too often. */
bool disk_claim_for_retry(int store, const char *id, struct claim *ret);

/* Takes back the count of a retry that was interrupted rather than failed. */
void disk_refund_retry(int store, const char *id);

/* Removes a snapshot, so that readers see all of it or none. False if it stays, with errno
 * EWOULDBLOCK if that is because it is claimed. */
bool disk_evict(int store, const char *id);

/* Clears away what a crashed daemon was working on. */
void disk_remove_leftovers(int store);
