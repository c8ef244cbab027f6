/* From a captured stack to the places of its frames. */
#pragma once

#include "snapshot/unwound.h"
#include "unwind/address_map.h"
#include "unwind/captured.h"
#include "unwind/frame_table.h"

/* What unwinding needs of a module: a view. */
struct module_code {
    const struct segment *segments;
    size_t segment_count;
    struct frame_table frames;
    bool fixed_address;
};

struct walked_frame {
    struct place place;
    uint64_t stack_pointer;     /* 0 if unknown */
    const char *generated_name; /* from a JIT record, or NULL */
};

struct walk {
    GArray *frames; /* struct walked_frame, leaf first */
    enum stack_end end;
};

struct unwinder;

/* `modules` holds a const struct module_code * for each module of the snapshot, or NULL where it
 * is not to be had. It and `map` must outlive the unwinder. */
struct unwinder *unwinder_new(const struct address_map *map, const GPtrArray *modules);
void unwinder_free(struct unwinder *unwinder);
DEFINE_AUTO(unwinder)

/* The caller owns the frames. */
struct walk unwinder_walk(struct unwinder *unwinder, const struct stored_stack *stored);
