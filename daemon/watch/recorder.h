/* The recorder: every watch, the capture source they share, and the ring. Event loop only. With
 * no watch it holds nothing, attaches nothing and causes no wake-ups. */
#pragma once

#include <systemd/sd-event.h>

#include "store/store.h"
#include "watch/status.h"

#define WATCHES_MAX 64
#define MEMORY_DEFAULT_BYTES (64ULL << 20)
#define MEMORY_MIN_BYTES (24ULL << 20)

struct recorder_limits {
    uint64_t memory_bytes; /* for the whole daemon, kernel buffers included */
    /* This and the size of the buffers change when capture next starts, at the first watch. */
    enum capture_choice capture;
    /* Each watch may store `snapshot_burst` spikes at once, and earns one more each interval. */
    uint64_t snapshot_burst;
    uint64_t snapshot_interval_ns;
    uint64_t cpu_budget_percent; /* of one core; 0 for no limit */
};

/* Gets sentences that the user should see, such as a probe that was turned off. */
struct notice_sink {
    void (*call)(void *user, const char *text);
    void *user;
};

struct recorder;

/* Keeps `store`, which must outlive it. NULL with an error. */
struct recorder *recorder_new(sd_event *event, struct store *store,
                              const struct recorder_limits *limits, struct notice_sink notices,
                              GError **error);
/* Requests that are still open fail. */
void recorder_free(struct recorder *recorder);
DEFINE_AUTO(recorder)

void recorder_set_limits(struct recorder *recorder, const struct recorder_limits *limits);

enum watch_origin {
    /* Someone waits for the answer: a symbol that no running process has is an error. */
    WATCH_REQUESTED,
    /* It must outlast upgrades and restarts: such a symbol is a problem in its status. */
    WATCH_CONFIGURED,
};

/* Copies `options`, and completes once capture runs. If it fails, there is no such watch. */
void recorder_watch(struct recorder *recorder, const char *name,
                    const struct watch_options *options, enum watch_origin origin,
                    struct completion started);

/* The name is free again at once. Spikes already seen still go to the store. */
bool recorder_unwatch(struct recorder *recorder, const char *name, GError **error);

bool recorder_pause(struct recorder *recorder, const char *name, bool paused, GError **error);

/* Completes with an id once the snapshot is stored. */
void recorder_dump(struct recorder *recorder, const char *name, struct completion stored);

/* Completes once every spike that has ended so far was submitted to the store. */
void recorder_flush(struct recorder *recorder, struct completion submitted);

struct recorder_status *recorder_status(struct recorder *recorder);
