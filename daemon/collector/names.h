/* The names of frames, tasks, notes and threads: a table of fixed size that takes no lock.
 *
 * A name stays for good. So that a program which numbers its names cannot fill the table, those
 * past an allowance share their pattern: "frame 9001" becomes "frame #". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "collector/writer.h"

#pragma GCC visibility push(hidden)

#define NAMES_MAX 8192
#define NAME_CACHE_SIZE 512

struct name {
    const char *text;
    channel_name offset;
    _Atomic uint16_t last_opener; /* the slot of the last thread to begin a span of this name */
    atomic_bool ended_as_frame;
    atomic_bool ended_as_event;
};

/* The first is the empty name. */
extern struct name names[NAMES_MAX];
extern struct name *_Atomic name_cache[NAME_CACHE_SIZE];

/* These never give NULL. When the table is full, all new texts share one name that says so. */
struct name *name_of_bytes(const char *text, size_t max_length);
struct name *name_of_thread(const char *text);

/* Most texts are literals, so the address is a good guess at the name. */
static inline struct name *name_of(const char *text) {
    if (!text)
        return names;
    uintptr_t address = (uintptr_t)text;
    struct name *_Atomic *guess = &name_cache[(address ^ address >> 9) % NAME_CACHE_SIZE];
    struct name *name = atomic_load_explicit(guess, memory_order_acquire);
    if (RARELY(!name || strcmp(name->text, text) != 0)) {
        name = name_of_bytes(text, SIZE_MAX);
        atomic_store_explicit(guess, name, memory_order_release);
    }
    return name;
}

static inline size_t name_index(const struct name *name) {
    return (size_t)(name - names);
}

/* Copies every name to a new channel. */
void names_publish_all(void);

#pragma GCC visibility pop
