/* Why a spike happened: the report that every output is rendered from. It points into the
 * snapshot, which must outlive it. No text in it is escaped, except `summary`. */
#pragma once

#include "explain/profile.h"

#define SIGNATURE_SIZE 13

/* How a thread lost most of some stretch of time. */
struct finding {
    enum cause cause;
    enum thread_state state;
    uint64_t ns;
    uint64_t waits;                /* how many were summed; 0 for time on a CPU */
    const struct stack *stack;     /* NULL if there is none */
    size_t common_depth;           /* this many of its outermost frames hold for most of the time */
    const struct segment *segment; /* the longest with that stack, or NULL */
    const struct record *evidence; /* whose kernel stack goes with it, or NULL */
    char *syscall;                 /* its name, or NULL */
    /* The kernel function that shows the cause, or for CAUSE_DEVICE the driver's; or NULL. */
    const struct kernel_symbol *kernel_place;
};

/* What a thread in the chain did to the one before it. */
enum relation {
    RELATION_WOKE,
    RELATION_RELEASED,  /* held the mutex, and let go */
    RELATION_HOLDS,     /* held the mutex; no release was seen */
    RELATION_CHILD,     /* is the child that was waited for */
    RELATION_PREEMPTED, /* had the CPU */
    RELATION_STOPPED,   /* sent the stop signal */
    RELATION_RESUMED,   /* ended a stop whose beginning was not seen */
};

struct link {
    enum relation relation;
    uint32_t pid;
    uint32_t tid;
    char *thread;
    char *cgroup; /* NULL unless it is known and outside the watch */
    bool is_kernel;
    const struct timeline *timeline; /* NULL if it was not watched */
    uint64_t blamed_ns;              /* how long the one before it waited for it */
    unsigned rivals;                 /* other threads that had a part in the same wait */
    const struct record *act;        /* its WAKE or SIGNAL, with its stacks then; or NULL */
    struct finding finding;          /* what it did meanwhile */
};

/* One function or task in the spike, beside its mean in ordinary frames. */
struct difference {
    char *name;
    const char *module; /* NULL for a task */
    uint64_t spike_ns;
    uint64_t usual_ns; /* less than spike_ns */
};

struct note {
    enum note_kind kind;
    const char *name;
    const char *value;
};

struct verdict {
    const struct snapshot *snapshot;
    struct history *history;
    struct interval when;
    struct profile *profile; /* of the slow thread in the spike */
    /* Its mean over the ordinary frames; all zero if `ordinary_frames` is. */
    struct profile *usual;
    uint64_t ordinary_frames;
    struct finding finding;
    GArray *chain; /* struct link, nearest first */
    /* In a deadlock the last link waits for this thread: the slow one or an earlier link. Else 0.
     */
    uint32_t deadlock_tid;
    GArray *functions;  /* struct difference, largest excess first */
    GArray *tasks;      /* likewise */
    GArray *notes;      /* struct note */
    GPtrArray *caveats; /* sentences on what the evidence lacks */
    bool uncertain;     /* records were lost, or much of the time is unknown */
    char *summary;      /* one printable line: "waited 405 ms for a lock, released by ..." */
    char signature[SIGNATURE_SIZE]; /* the same for repeats of one problem */
};

/* A function of the snapshot alone. Works without user stacks too. */
struct verdict *verdict_new(const struct snapshot *snapshot);
void verdict_free(struct verdict *verdict);
DEFINE_AUTO(verdict)

static inline struct link *link_at(const GArray *chain, guint index) {
    return &g_array_index(chain, struct link, index);
}

/* As in the JSON: "woke", "released", "holds", "child", "preempted", "stopped" or "resumed". */
const char *relation_name(enum relation relation);
