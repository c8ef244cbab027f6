/* Writing Trace Event JSON, one event at a time. Times are whole microseconds, so that no reader's
 * rounding can push a slice out of its parent. */
#pragma once

#include <stdio.h>

#include "common/clock.h"
#include "common/json.h"

struct trace {
    FILE *out;
    uint64_t events;
    uint64_t flows;
};

/* Slices on one track must nest, and come with the enclosing one first. */
struct track {
    uint64_t pid;
    uint64_t tid;
};

struct slice {
    const char *category;
    const char *name; /* may be untrusted, like every text here */
    uint64_t begin_us;
    uint64_t end_us;
};

static inline uint64_t microseconds(uint64_t ns) {
    return ns / MICROSECOND_NS;
}

/* `about` becomes "otherData". */
struct trace trace_begin(FILE *out, json_object *about);
void trace_end(struct trace *trace);

void trace_name_process(struct trace *trace, uint64_t pid, const char *name);
/* Tracks with a lower `rank` come first. */
void trace_name_track(struct trace *trace, struct track track, const char *name, uint64_t rank);

/* Takes `arguments`, which may be NULL. */
void trace_slice(struct trace *trace, struct track track, struct slice slice,
                 json_object *arguments);
void trace_instant(struct trace *trace, struct track track, const char *name, uint64_t time_us);

/* An arrow from the slice that ends at `time_us` to the one that begins there. */
void trace_flow(struct trace *trace, struct track from, struct track to, uint64_t time_us);
