/* Markers that are points in time. All of them are dropped while collection is paused. */
#pragma once

#include "collector/names.h"

#pragma GCC visibility push(hidden)

struct number {
    enum channel_value_type type;
    union {
        uint64_t unsigned_value;
        int64_t signed_value;
        double real_value;
    };
};

/* `type` is CHANNEL_METADATA or CHANNEL_COUNTER. */
void note_number(enum channel_event_type type, const struct name *key, struct number number);

/* Reads `text` up to its NUL, but no more than `max_length` bytes. */
void note_text(const struct name *key, const char *text, size_t max_length);

void note_marker(const struct name *name);
void note_stitch(enum channel_event_type type, uint64_t token, const void *stack_pointer);
void note_snapshot(const struct name *reason);

#pragma GCC visibility pop
