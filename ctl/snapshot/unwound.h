/* The unwound part: each stack as a list of places in modules. */
#pragma once

#include "common/auto.h"
#include "snapshot/layout.h"
#include "snapshot/stacks.h"

enum place_flags {
    PLACE_GUESSED = 1 << 0,
    PLACE_STITCHED = 1 << 1,
    PLACE_FILE_OFFSET = 1 << 2, /* the module could not be read, so `address` is a file offset */
    PLACE_UNMAPPED = 1 << 3,    /* in no known mapping */
};

/* One frame before naming. For a caller, the address lies inside the call instruction. */
struct place {
    uint64_t address; /* the ELF address in `module`; for NO_MODULE, the address itself */
    uint32_t module;
    uint32_t flags;
    uint32_t generated_name; /* of generated code, in the part's strings */
    uint32_t reserved;
};

struct unwound_stack {
    uint32_t first; /* index into `frames` */
    uint32_t depth;
    uint32_t end; /* enum stack_end */
    uint32_t reserved;
};

struct unwound_counts {
    uint32_t places;
    uint32_t stacks;
    uint32_t frames;
    uint32_t numbers;
    uint32_t string_bytes;
    uint32_t reserved;
};

/* A view of the payload. Every index in it is in range. */
struct unwound {
    struct unwound_counts counts;
    const struct place *places;
    const struct unwound_stack *stacks; /* no two are equal */
    const uint32_t *frames;             /* indexes into `places`, leaf first */
    const uint32_t *numbers;            /* stack N of the snapshot is stacks[numbers[N - 1]] */
    struct strings strings;
};

/* False if the payload is corrupt. `modules` is how many the snapshot has. */
bool unwound_parse(GBytes *payload, size_t modules, struct unwound *ret, GError **error);

struct unwound_writer;

struct unwound_writer *unwound_writer_new(void);
void unwound_writer_free(struct unwound_writer *writer);
DEFINE_AUTO(unwound_writer)

/* Adds a frame to the stack in progress. `generated_name` may be NULL. */
void unwound_writer_add_frame(struct unwound_writer *writer, struct place place,
                              const char *generated_name);

/* Makes the frames added so far the snapshot's next stack. */
void unwound_writer_end_stack(struct unwound_writer *writer, enum stack_end end);

GBytes *unwound_writer_payload(const struct unwound_writer *writer);
