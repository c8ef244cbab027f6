/* Why a spike happened: the report that every output is rendered from. It points into the
 * snapshot, which must outlive it. No text in it is escaped, except `summary`. */
#pragma once

#include "explain/chain.h"

#define SIGNATURE_SIZE 13

/* One function or task in the spike, beside its mean in ordinary frames. */
struct difference {
    char *name;
    const char *module; /* NULL for a task */
    const char *branch; /* the outermost caller that ordinary frames were not seen in, or NULL */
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
    /* In a deadlock the last link waits for this: the slow thread or an earlier link. Else 0. */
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

/* Whether the slow thread or one in the chain has that name and another tid. Threads that were
 * never named all have their process's name. */
bool verdict_has_namesake(const struct verdict *verdict, uint32_t tid, const char *name);
