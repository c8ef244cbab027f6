/* From slow spans to spikes. Slow spans that overlap on one thread are one spike, named after the
 * longest; so are the threads of one process that starve together. A span that has not ended is a
 * spike once it counts as a hang, and the same spike again when it ends. */
#pragma once

#include <glib.h>

#include "contract/options.h"
#include "contract/snapshot.h"

#define SPIKES_REMEMBERED 1024

struct spike {
    uint32_t pid;
    uint32_t tid;
    enum trigger_kind trigger;
    char name[MARKER_NAME_SIZE];
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t threshold_ns;
    uint64_t typical_ns;
    bool ongoing;
    bool at_least;

    uint64_t noted_ns; /* when a span last spoke of it */
    bool is_pending;   /* its snapshot is missing or out of date */
    /* The rest is the caller's. */
    bool is_suppressed;
    uint64_t due_since_ns; /* 0 until its window could be cut */
    char id[SNAPSHOT_ID_SIZE];
};

struct spikes;

struct spikes *spikes_new(void);
void spikes_free(struct spikes *spikes);
DEFINE_AUTO(spikes)

/* Whether a span of this length is a spike. */
bool span_is_spike(const struct record_span *span, uint64_t threshold_ns, uint64_t hang_after_ns);

/* Takes a span for which that holds. Returns the spike if it is a new one, else NULL. It is valid
 * until the next call of this or spikes_forget(). */
struct spike *spikes_note(struct spikes *spikes, const struct record_span *span,
                          uint64_t threshold_ns, uint64_t typical_ns);

/* struct spike, oldest first. */
const GPtrArray *spikes_list(const struct spikes *spikes);

/* Drops the spikes that are not pending and were last noted before `horizon_ns`. */
void spikes_forget(struct spikes *spikes, uint64_t horizon_ns);
