/* The executable memory of a process, now and lately. The kernel does not report unmapping, so a
 * mapping lasts until another covers it, the program is replaced, or a fresh list lacks it. */
#pragma once

#include <stdbool.h>

#include "contract/record.h"
#include "process/held_files.h"

#define MAPPINGS_MAX 4096

enum region_kind {
    REGION_ANONYMOUS,
    REGION_FILE,
    REGION_VDSO,
};

/* What is mapped. A forked child shares its parent's. */
struct region {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t device;
    uint64_t inode;
    enum region_kind kind;
    struct held_file *file; /* NULL until it is opened, and if it cannot be */
    char path[];
};

struct region *region_ref(struct region *region);
void region_unref(struct region *region);

struct mapping {
    struct region *region;
    uint64_t since_ns;
    uint64_t until_ns; /* UINT64_MAX while it lasts */
};

struct mappings {
    GArray *list;     /* struct mapping */
    uint64_t changes; /* grows whenever the list does */
    bool is_full;     /* something was left out, and a fresh list would help */
};

void mappings_init(struct mappings *mappings);
void mappings_clear(struct mappings *mappings);

static inline struct mapping *mapping_at(const struct mappings *mappings, guint index) {
    return &g_array_index(mappings->list, struct mapping, index);
}

/* Returns the new region, whose file is the caller's to open, or NULL if it is nothing new. */
struct region *mappings_add(struct mappings *mappings, const struct record_mapping *record);

/* Like mappings_add(), for an entry of a list that was read after its time_ns. */
struct region *mappings_confirm(struct mappings *mappings, const struct record_mapping *record);

/* Ends what is older than `time_ns` and not among `present` (struct record_mapping, or NULL). */
void mappings_end_others(struct mappings *mappings, const GPtrArray *present, uint64_t time_ns);

/* Adds what the parent had when it forked. */
void mappings_inherit(struct mappings *mappings, const struct mappings *parent, uint64_t time_ns);

/* Forgets what ended before `horizon_ns`, and so lets go of its files. */
void mappings_expire(struct mappings *mappings, uint64_t horizon_ns);

/* What is mapped at `address` now, or NULL. */
const struct region *mappings_find(const struct mappings *mappings, uint64_t address);
