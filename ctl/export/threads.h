/* What the viewers' formats need to know of a thread. */
#pragma once

#include "explain/roster.h"
#include "export/call_tree.h"

/* How much a thread has to do with a spike. Each reach includes those before it. */
enum reach {
    REACH_CHAIN,  /* the slow thread and its chain; in a dump, only a deadlock */
    REACH_ACTIVE, /* the busiest first */
    REACH_IDLE,
};

/* const struct timeline *, each once, in the order of `enum reach`. */
GPtrArray *threads_within(const struct verdict *verdict, enum reach reach);

/* Printable; the thread's id if it has no name. */
char *thread_label(const struct timeline *thread);

/* "running", "running: kernel", "blocked: lock" */
char *state_label(enum thread_state state, enum cause cause);

/* Its const struct record_span *, by their beginning and the enclosing one first. One that was
 * recorded while open and again later is there once. */
GPtrArray *thread_spans(const struct timeline *thread);

/* The const struct record_wake * by which a task ended one of its waits, in order. */
GPtrArray *thread_wakes(const struct timeline *thread);

/* The time spent with one stack, user and kernel, in one state, for one cause. */
struct weight {
    guint node;
    enum thread_state state;
    enum cause cause;
    uint64_t ns;
};

/* struct weight *, in order of first appearance. They add up to `when`: time that no record covers
 * is there as STATE_UNKNOWN. */
GPtrArray *thread_weights(const struct timeline *thread, struct interval when,
                          struct call_tree *tree);
