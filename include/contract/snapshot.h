/* The store and the snapshots in it; docs/snapshot-format.md has the whole format.
 *
 * A snapshot is a folder named by its id. It appears, and is replaced, by one rename, and so does
 * each part that finalization adds. Names that start with a dot are work in progress. */
#pragma once

#include <stdint.h>

#define SNAPSHOT_FORMAT_VERSION 1
#define SNAPSHOT_MAGIC "SPIKED\r\n"

/* "20260301-031207-9f3a61c2": the start in UTC, then a hash that identifies the spike. */
#define SNAPSHOT_ID_SIZE 25

/* Written by the daemon. */
#define PART_WINDOW "window" /* a uint64_t length, that much JSON padded to eight, then records */
#define PART_STACKS "stacks" /* struct stored_stack entries; mode 0600, deleted once unwound */
/* Written by `spikectl finalize`, the summary last. */
#define PART_UNWOUND "unwound"
#define PART_NAMES "names"
#define SNAPSHOT_SUMMARY "summary.json" /* plain JSON with "signature" and "duration_ns" */

/* Folders that the snapshots of a store share. */
#define STORE_MODULES "modules"
#define STORE_CACHE "cache"
/* Written by `spikectl finalize`: the files in STORE_MODULES that a snapshot needs, one a line. */
#define SNAPSHOT_MODULE_LIST "modules.txt"

#define STORE_FOLDER_MODE 0750
#define STORE_FILE_MODE 0640
#define STORE_SECRET_MODE 0600

/* No part is larger than this once decompressed. */
#define PART_BYTES_MAX (128U << 20)

/* A part is one zstd frame with a checksum. Its content starts with this. */
struct part_header {
    char magic[8];
    uint32_t version;
    uint32_t reserved;
    char name[16];
};

/* Followed by a struct user_stack with its registers and bytes. Stack N is the Nth entry. */
struct stored_stack {
    uint64_t time_ns;
    uint32_t pid;
    uint32_t tid;
};
