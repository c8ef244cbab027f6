/* One thread's time, pieced together from looks at /proc and, where perf events are allowed, from
 * its context switches. It reads nothing itself, and writes WAIT, TALLY and SAMPLE records. */
#pragma once

#include "capture/unprivileged/outbox.h"

struct look {
    uint64_t time_ns; /* just before the counters were read */
    struct task_counters counters;
    const struct task_stat *stat; /* NULL if it was not read */
    const struct glance *glance;  /* NULL unless it found a new wait, or more about this one */
    bool keeps_short_waits;
};

struct context_switch {
    uint64_t time_ns;
    uint16_t cpu;
    bool is_out;
    bool is_preemption;
};

/* The wait in which the thread was last seen. */
struct sighting {
    struct glance glance;
    uint64_t off_ns;
    uint64_t seen_ns;
    struct wait_memory memory;
    uint64_t memory_read_ns; /* 0 until then */
};

struct trail {
    struct task_id id;
    GPtrArray *outbox;
    bool has_samples; /* a perf event takes them */

    uint64_t looked_ns; /* 0 before the first look */
    struct task_counters counters;
    uint64_t user_ns;
    uint64_t system_ns;

    bool is_sighted;
    struct sighting sighting; /* its glance outlasts it */
    bool place_repeats;       /* the last two waits seen were in one place, and close in time */

    bool sees_switches;
    uint64_t on_ns; /* these two are 0 if unknown */
    uint64_t off_ns;
    bool was_preempted;
    GArray *stays;      /* those off the CPU that have ended, until the next look */
    uint64_t queued_ns; /* spent waiting for a CPU, and not yet given to a stay */
};

void trail_init(struct trail *trail, struct task_id id, GPtrArray *outbox);

/* Writes what is left. */
void trail_finish(struct trail *trail);

/* Switches come in order, and before the look that follows them. */
void trail_switch(struct trail *trail, const struct context_switch *change);

/* Says that switches were missed, and whether more will come. */
void trail_break_switches(struct trail *trail, bool sees_switches);

/* Whether the thread is still in the wait that was sighted, so that a look needs nothing more. */
bool trail_is_unmoved(const struct trail *trail, const struct task_counters *counters);

void trail_look(struct trail *trail, const struct look *look);

/* Takes what was read for `glance`. A lock that changes hands during a wait loses its owner. */
void trail_add_memory(struct trail *trail, const struct glance *glance, struct wait_memory memory,
                      uint64_t now_ns);

/* Accounts for the time up to the last look, though the present wait has not ended. */
void trail_report_ongoing(struct trail *trail);
