/* A capture source: it turns what watched threads do into records. Event loop only.
 *
 * Besides the stored types, a source reports FORK, EXEC, RENAME and MAPPING (or REMAP) for the
 * watched processes, and for others if it can, so that selectors find them at once. A thread that
 * appears gets a THREAD record and one that goes an EXIT. Spans that it times itself are reported
 * when they end and, while they are late, about ten times a second with SPAN_OPEN. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <systemd/sd-event.h>

#include "capture/detail.h"
#include "capture/plan.h"
#include "contract/options.h"
#include "runtime/completion.h"

struct capture_sink {
    /* The record is sound, and valid only during the call. Only drain() calls this. */
    void (*record)(void *user, const struct record *record);
    /* Asks for drain() to be called now. */
    void (*wake)(void *user);
    /* A word of a process's marker channel, by its address there; 0 if there is none. */
    uint32_t (*read_marker)(void *user, uint32_t pid, uint64_t address);
    void *user;
};

struct capture_settings {
    uint64_t frequency_hz;
    unsigned triggers; /* a bit for each enum trigger_kind in use */
    enum detail detail;
};

/* All but the first count from when the source was opened. */
struct capture_usage {
    uint64_t buffer_bytes;
    uint64_t cpu_ns; /* outside the daemon's own threads */
    uint64_t lost_records;
    /* Grows when records of mappings, forks or threads may be missing. */
    uint64_t gaps;
};

enum survey_kind {
    SURVEY_THREADS, /* start following the threads that exist: a THREAD record for each */
    SURVEY_STACKS,  /* where each one is now: an ongoing WAIT or a SAMPLE */
};

struct probe_site {
    uint32_t pid;
    int file; /* stays the caller's */
    uint64_t offset;
    uint64_t semaphore;
    union probe_tag tag;
};

struct kernel_name {
    const char *symbol; /* NULL if unknown */
    const char *module; /* "" for the kernel proper */
    bool is_ours;       /* part of the tracing, not of the story */
};

struct capture;

struct capture_operations {
    void (*close)(struct capture *capture);
    bool (*configure)(struct capture *capture, const struct capture_settings *settings,
                      GError **error);
    /* A NULL plan ends it. */
    bool (*set_process)(struct capture *capture, uint32_t pid, const struct process_plan *plan,
                        GError **error);
    void (*set_thread)(struct capture *capture, uint32_t pid, uint32_t tid,
                       const struct thread_plan *plan);
    /* Records the context threads of `watches` too, until `until_ns`. */
    void (*arm)(struct capture *capture, uint64_t watches, uint64_t now_ns, uint64_t until_ns);
    /* Names a late, open marked span at each poll. NULL if the source finds them itself. */
    void (*attend)(struct capture *capture, const struct record_span *span);
    /* Names a thread that sets markers and has not been reported. NULL if that needs no help. */
    void (*seek_thread)(struct capture *capture, uint32_t pid, uint32_t inner_tid);
    /* Completes once its records were drained, or with an error when the source is closed. */
    void (*survey)(struct capture *capture, uint32_t pid, enum survey_kind kind,
                   struct completion done);
    void (*drain)(struct capture *capture);
    /* Cheap enough for each drain. */
    struct capture_usage (*usage)(struct capture *capture);
    /* Called about once a second, unless it is NULL. */
    void (*maintain)(struct capture *capture);
    /* The texts hold until the event loop runs again. */
    struct kernel_name (*kernel_name)(struct capture *capture, uint64_t address);

    /* Only a source that serves triggers besides frame and task has the rest. */
    const volatile struct duration_counts *(*counts)(struct capture *capture, uint8_t counter);
    /* Starts the counter's worst_ns anew. */
    void (*reset_worst)(struct capture *capture, uint8_t counter);
    /* The probe lives until remove_probes() is called with its serial. */
    void (*add_probe)(struct capture *capture, const struct probe_site *site,
                      struct completion done);
    void (*remove_probes)(struct capture *capture, uint32_t serial);
};

struct capture {
    const struct capture_operations *operations;
    enum capture_choice choice; /* never CAPTURE_AUTO */
    const char *name;
    const char *limits; /* what it cannot see and how to get that; "" if nothing */
    unsigned triggers;  /* a bit for each enum trigger_kind that it serves */
    /* What a watched thread costs in the kernel, and in the source itself. */
    uint64_t thread_bytes;
};

struct capture_request {
    sd_event *event;
    struct capture_sink sink;
    uint64_t buffer_bytes; /* about what it may use for buffers */
};

/* Opens the source, or for CAPTURE_AUTO the best one that works. NULL with an error that names
 * the missing privilege or kernel feature and the remedy. */
struct capture *capture_open(enum capture_choice choice, const struct capture_request *request,
                             GError **error);
