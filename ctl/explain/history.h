/* What each thread of a snapshot was doing, moment by moment. Everything here points into the
 * snapshot, which must outlive it. Names are as the watched program gave them: untrusted. */
#pragma once

#include "explain/cause.h"
#include "snapshot/snapshot.h"

struct interval {
    uint64_t begin_ns;
    uint64_t end_ns;
};

static inline uint64_t interval_ns(struct interval interval) {
    return interval.end_ns > interval.begin_ns ? interval.end_ns - interval.begin_ns : 0;
}

/* Its interval_ns() is 0 if they do not overlap. */
static inline struct interval interval_common(struct interval a, struct interval b) {
    return (struct interval){MAX(a.begin_ns, b.begin_ns), MIN(a.end_ns, b.end_ns)};
}

/* A stretch with one state, one cause and one stack. */
struct segment {
    struct interval when;
    enum thread_state state;
    enum cause cause;
    /* The WAIT or SAMPLE behind it, for snapshot_kernel_frame(); or NULL. */
    const struct record *evidence;
    const struct stack *stack; /* NULL if there is none; else it has at least one frame */
    /* The wake-up that ended the wait, if a task really caused it: never an interrupt's bystander.
     * This is the edge from thread `wake->waker.tid` to this one, at `wake->head.time_ns`. A run of
     * timed waits for one lock shares the wake-up that ended the last. */
    const struct record_wake *wake;
    bool timed_out; /* a timer ended the wait */
    bool estimated; /* its length comes from totals; where exactly it lay is not known */
};

struct timeline {
    uint32_t pid;
    uint32_t tid;
    uint32_t inner_tid;
    uint32_t parent_pid;
    const char *name; /* "" if unknown */
    bool in_focus;
    bool idle; /* in the window it did next to nothing but wait for work, and is in no chain */
    /* struct segment, in order, none empty or overlapping. Time between them is unknown. */
    GArray *segments;
    GPtrArray *spans;   /* const struct record_span *: frames, tasks and the rest, by their end */
    GPtrArray *records; /* const struct record *: all of this thread's, by time */
};

struct history {
    const struct snapshot *snapshot;
    GPtrArray *timelines; /* struct timeline *, by pid and tid */
    GHashTable *by_tid;
    struct clues *clues;
    /* The spike's thread. Never NULL, but it may have no segments. */
    const struct timeline *slow;
};

struct history *history_new(const struct snapshot *snapshot);
void history_free(struct history *history);
DEFINE_AUTO(history)

/* NULL for a thread that has no records. */
const struct timeline *history_thread(const struct history *history, uint32_t tid);

static inline struct timeline *timeline_at(const struct history *history, guint index) {
    return history->timelines->pdata[index];
}

/* The name of a process's main thread, or NULL. */
const char *history_process_name(const struct history *history, uint32_t pid);

/* The index of the first segment that ends after `time_ns`; segments->len if none does. */
guint timeline_seek(const struct timeline *timeline, uint64_t time_ns);

static inline struct segment *segment_at(const GArray *segments, guint index) {
    return &g_array_index(segments, struct segment, index);
}

/* The WAIT behind a segment, or NULL. */
static inline const struct record_wait *segment_wait(const struct segment *segment) {
    bool waited = segment->evidence && segment->evidence->type == RECORD_WAIT;
    return waited ? (const struct record_wait *)segment->evidence : NULL;
}

static inline bool segment_is_ongoing(const struct segment *segment) {
    return segment_wait(segment) && (segment_wait(segment)->flags & WAIT_ONGOING);
}

static inline struct interval span_interval(const struct record_span *span) {
    return (struct interval){span->begin_ns, span->head.time_ns};
}

/* Whether the span has the spike's trigger and name: on the slow thread, one of the recent frames,
 * or the slow one itself. */
bool span_is_of_series(const struct record_span *span, const struct window_info *info);
