/* One watch: its options, what it has learned and what it has found. */
#pragma once

#include "process/process.h"
#include "runtime/completion.h"
#include "trigger/allowance.h"
#include "trigger/series.h"
#include "trigger/spikes.h"
#include "watch/recorder.h"

struct dump {
    struct spike spike;
    struct completion stored;
};

struct watch {
    char *name;
    struct watch_options *options;
    enum watch_origin origin;
    uint64_t bit;
    unsigned triggers; /* a bit for each enum trigger_kind */
    struct completion starting;

    uint64_t started_ns;
    uint64_t resumed_ns;
    uint64_t ended_ns; /* 0 while it runs */
    bool is_retired;   /* it has ended, and let go of its processes */
    bool is_paused;
    bool awaits_resume; /* --start-paused, until the user resumes it */

    struct series_table *series;
    /* Half the lowest threshold of each trigger in use, as the plans have it. */
    uint64_t late_ns[TRIGGER_DUMP];
    GPtrArray *probes; /* struct probe_trigger */

    struct spikes *spikes;
    GPtrArray *dumps; /* struct dump, waiting to be cut */
    struct allowance allowance;
    /* Surveys of every thread's stack, for hangs and dumps. */
    unsigned running_surveys;
    uint64_t surveyed_ns; /* when the latest began */

    uint64_t spike_count;
    uint64_t suppressed_count;
    uint64_t lost_records;
    GArray *losses; /* the latest ones */
    uint64_t last_event_ns;
    char last_spike[SNAPSHOT_ID_SIZE];
    GPtrArray *last_problems; /* those it had when it was retired */
    char *refusal;            /* why a process that it selects is not watched, or NULL */
};

struct watch *watch_new(const char *name, const struct watch_options *options, unsigned slot,
                        uint64_t now_ns);
struct watch *watch_ref(struct watch *watch);
void watch_unref(struct watch *watch);

static inline bool watch_has_trigger(const struct watch *watch, enum trigger_kind kind) {
    return watch->triggers & 1U << kind;
}

/* For frames and tasks: whether spans of this name are timed. */
bool watch_times(const struct watch *watch, enum trigger_kind kind, const char *name);

/* Whether --thread names the thread. */
bool watch_chooses(const struct watch *watch, const struct thread *thread);

/* Whether the watch was collecting in this process, and this thread, for the span. */
bool watch_covers(const struct watch *watch, const struct process *process,
                  const struct thread *thread, const struct record_span *span);

void watch_note_loss(struct watch *watch, uint64_t records, uint64_t now_ns);
uint64_t watch_lost_since(const struct watch *watch, uint64_t time_ns);

/* Whether a snapshot of this process, or of any for 0, has yet to be cut. */
bool watch_has_pending(const struct watch *watch, uint32_t pid);
