/* What a window is cut from. */
#pragma once

#include "capture/capture.h"
#include "ring/ring.h"
#include "trigger/spikes.h"

struct window_request {
    const struct spike *spike; /* with its id */
    const char *watch;
    uint64_t watch_bit;
    const struct watch_options *options;
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t started_ns; /* the spike's beginning on the wall clock */
    uint64_t lost_records;
    size_t limit_bytes; /* for each compressed part */
    const struct ring *ring;
    GHashTable *processes; /* struct process, by pid */
    struct capture *capture;
};

/* A hang or a dump shows every thread. */
static inline bool shows_every_thread(const struct spike *spike) {
    return spike->ongoing || spike->trigger == TRIGGER_DUMP;
}
