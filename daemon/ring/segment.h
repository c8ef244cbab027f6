/* A run of records that is filled once and evicted whole. Its stacks are differences from key
 * stacks in the same segment, so evicting one segment never spoils another. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "contract/record.h"

#define SEGMENT_KEYS 16

struct segment {
    size_t bytes; /* of the whole allocation */
    size_t used;  /* of `content` */
    uint64_t records;
    uint64_t first_ns; /* when the first record was made */
    uint64_t newest_ns;
    /* Offsets into `content`, or 0: a key for each size of stack, and the latest one. */
    uint32_t keys[SEGMENT_KEYS];
    uint32_t last_key;
    _Alignas(8) char content[];
};

/* The size of a segment that is worth starting with `record`. */
size_t segment_size_for(const struct record *record);

/* Freed with g_free(). */
struct segment *segment_new(size_t bytes);

/* False if there is no room. */
bool segment_add(struct segment *segment, const struct record *record);

/* The first record for NULL, else the next, or NULL at the end. A record comes without its user
 * stack: its size leaves that out, and a nonzero `user` says that segment_user_stack() has it. */
const struct record *segment_next(const struct segment *segment, const struct record *record);

/* The result is in the segment or in `scratch`. */
const struct user_stack *segment_user_stack(const struct record *record, GByteArray *scratch);
