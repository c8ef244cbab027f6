/* A snapshot's ticks, lock releases, stop signals and thread ids, indexed for the chain. */
#pragma once

#include "explain/history.h"

/* A record filed under a place: a CPU, a process, or a futex word in a process. */
struct event {
    uint64_t scope;
    uint64_t address;
    uint64_t time_ns;
    const struct record *record;
};

struct witnesses {
    const struct history *history;
    GArray *ticks;     /* SAMPLE and OCCUPANT, by CPU */
    GArray *releases;  /* WAKE, by the futex that it ended a wait on */
    GArray *signals;   /* SIGNAL, by process */
    GArray *inner_ids; /* a record of each thread, by its inner id; the time is its pid */
};

struct witnesses *witnesses_new(const struct history *history);
void witnesses_free(struct witnesses *witnesses);
DEFINE_AUTO(witnesses)

/* Counts the events at the place of `from`, from its time up to and including `until_ns`. */
guint events_find(const GArray *events, struct event from, uint64_t until_ns,
                  const struct event **ret_first);

/* The thread that calls itself `inner_tid`: in process `pid`, or for 0 the only one anywhere. */
const struct timeline *witnesses_thread_by_inner_id(const struct witnesses *witnesses,
                                                    uint32_t inner_tid, uint32_t pid);

/* The thread that the owner field of the awaited mutex names, or NULL. */
const struct timeline *witnesses_lock_owner(const struct witnesses *witnesses,
                                            const struct segment *segment);
