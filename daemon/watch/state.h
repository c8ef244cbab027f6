/* The recorder's state, shared by the files of this folder. */
#pragma once

#include "capture/capture.h"
#include "common/foreach.h"
#include "process/fetcher.h"
#include "ring/ring.h"
#include "watch/budget.h"
#include "watch/watch.h"

/* Where the capture source counts the spans of one trigger for some watches. */
struct counter {
    uint64_t watches;
    enum trigger_kind trigger;
    char *name;
    struct duration_counts seen;
};

struct recorder {
    sd_event *event;
    struct store *store;
    struct recorder_limits limits;
    struct notice_sink notices;
    struct watch *watches[WATCHES_MAX];
    uint64_t watch_bits;
    GArray *flushes; /* struct completion */
    uint64_t flush_began_ns;
    uint64_t past_capture_cpu_ns; /* of sources that were closed */
    uint64_t past_lost_records;
    uint64_t lost_markers;

    /* The rest exists only while something is watched. */
    struct capture *capture;
    struct capture_settings settings;
    struct capture_usage usage;
    uint64_t memory_bytes;
    struct ring *ring;
    struct fetcher *fetcher;
    GHashTable *processes; /* by pid; those that have exited stay for a while */
    struct counter *counters[COUNTERS_MAX];
    uint32_t last_probe_serial;
    struct cpu_budget budget;

    sd_event_source *timer;
    bool is_polling;
    bool has_late_span; /* in this poll */
    uint64_t now_ns;    /* when this poll began */
    uint64_t maintained_ns;
    uint64_t rescanned_ns;
    uint64_t repaired_gaps;
    uint64_t repaired_ns;
};

/* Visits the watches among `bits` that still exist. */
#define WATCH_FOREACH(name, recorder, bits)                                                      \
    for (uint64_t name##_rest = (bits), name##_is_done = 0; !name##_is_done; name##_is_done = 1) \
        for (struct watch * (name) = NULL;                                                       \
             (name##_rest &= (recorder)->watch_bits) &&                                          \
             ((name) = (recorder)->watches[__builtin_ctzll(name##_rest)]);                       \
             name##_rest &= name##_rest - 1)

#define EVERY_WATCH UINT64_MAX

void recorder_notice(struct recorder *recorder, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Has the next poll come as soon as the event loop is free. */
void recorder_hurry(struct recorder *recorder);
