/* What the recorder can say about itself. */
#pragma once

#include <glib.h>

#include "capture/detail.h"
#include "contract/options.h"
#include "trigger/histogram.h"

/* The spans of one name. A watch has at most SERIES_MAX; later names share the last. */
struct series_status {
    enum trigger_kind trigger;
    const char *name;                  /* untrusted */
    const struct histogram *durations; /* since the watch began */
    uint64_t threshold_ns;
};

enum watch_state {
    WATCH_WAITING, /* no process matches */
    WATCH_WATCHING,
    WATCH_PAUSED,
    WATCH_ENDED, /* its --duration is over, or its --pid is gone */
};

struct watch_status {
    const char *name;
    const struct watch_options *options;
    enum watch_state state;
    uint64_t processes;
    uint64_t threads;
    uint64_t focus_threads;
    uint64_t marker_processes; /* those with a marker channel */
    uint64_t history_ns;       /* how far back the ring reaches for its focus threads */
    uint64_t last_event_ns;    /* monotonic; 0 if there was none */
    uint64_t spikes;           /* suppressed ones included */
    uint64_t suppressed;
    uint64_t lost_records;
    const char *last_spike; /* an id, or NULL */
    GPtrArray *problems;    /* sentences for the user, each with its remedy */
    GArray *series;         /* struct series_status */
};

/* Points into the recorder, so it holds only until the event loop runs again. */
struct recorder_status {
    const char *capture;        /* "bpf", "perf" or "proc"; NULL while nothing is watched */
    const char *capture_limits; /* "" if it sees everything */
    enum detail detail;
    double cpu_percent;      /* of one core, lately: the daemon and its programs in the kernel */
    uint64_t capture_cpu_ns; /* spent by those programs since the daemon started */
    uint64_t kernel_bytes;
    uint64_t ring_bytes;
    uint64_t ring_used_bytes;
    uint64_t lost_records;
    GArray *watches; /* struct watch_status, in order of name */
};

void recorder_status_free(struct recorder_status *status);
DEFINE_AUTO(recorder_status)
