/* A frame or task that has begun, and its copy in the channel, which lets a daemon see it hang. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "collector/writer.h"

enum span_kind {
    SPAN_OF_FRAME,
    SPAN_OF_TASK,
    SPAN_OF_EVENT,
    SPAN_OF_REGION,
};

enum span_state {
    SPAN_RUNNING,
    SPAN_SUSPENDED, /* by a pause: it is kept only so that its end finds it */
    SPAN_INHERITED, /* from the parent process: it counts only if the child ends it */
};

struct span {
    _Atomic uint64_t begin_ns;       /* 0 while this is free; stored last */
    uint64_t id;                     /* 0 for none */
    struct channel_open_span *shown; /* NULL if it is not to be seen before it ends */
    channel_name name;
    uint32_t tid;
    uint8_t kind;
    uint8_t state;
    uint16_t depth;
    bool is_held; /* its thread is changing it, and may be interrupted by a signal handler */
};

static inline uint64_t span_begin_ns(const struct span *span) {
    return atomic_load_explicit(&span->begin_ns, memory_order_acquire);
}

static inline bool span_is_free(const struct span *span) {
    return !span_begin_ns(span) && !span->is_held;
}

/* Keeps a signal handler from taking or suspending the span until it has started or ended. */
static inline void span_hold(struct span *span) {
    span->is_held = true;
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void span_let_go(struct span *span) {
    atomic_signal_fence(memory_order_seq_cst);
    span->is_held = false;
}

/* Every other field must be set. */
static inline void span_start(struct span *span, uint64_t begin_ns) {
    struct channel_open_span *shown = span->shown;
    if (shown && span->state == SPAN_RUNNING) {
        atomic_store_explicit(&shown->name, span->name, memory_order_relaxed);
        atomic_store_explicit(&shown->begin_ns, begin_ns, memory_order_release);
    }
    atomic_store_explicit(&span->begin_ns, begin_ns, memory_order_release);
    span_let_go(span);
}

static inline void span_publish(const struct span *span, uint64_t begin_ns, uint64_t end_ns) {
    if (RARELY(span->state == SPAN_SUSPENDED || !begin_ns || end_ns < begin_ns))
        return;
    struct draft draft = writer_draft(span->kind == SPAN_OF_FRAME ? CHANNEL_FRAME : CHANNEL_TASK,
                                      span->tid, span->name, end_ns);
    draft.event->depth = span->depth;
    draft.event->begin_ns = begin_ns;
    writer_commit(draft);
}

static inline void span_hide(const struct span *span) {
    struct channel_open_span *shown = span->shown;
    if (shown)
        atomic_store_explicit(&shown->begin_ns, 0, memory_order_release);
}

/* An end time that frees a span without recording it. */
#define SPAN_DISCARD 0

/* Ends a span of the calling thread. */
static inline void span_end(struct span *span, uint64_t end_ns) {
    span_hold(span);
    span_publish(span, span_begin_ns(span), end_ns);
    span_hide(span);
    atomic_store_explicit(&span->begin_ns, 0, memory_order_release);
    span_let_go(span);
}

#pragma GCC visibility push(hidden)

/* Ends a span of another thread, unless it is no longer the one that began at `begin_ns`. */
bool span_end_foreign(struct span *span, uint64_t begin_ns, uint64_t end_ns);

/* These act on spans of the calling thread, and pass over free ones. The first two also pass over
 * held ones. */
void span_suspend(struct span *span, uint64_t now_ns);
void span_resume(struct span *span, uint64_t now_ns);
void span_inherit(struct span *span, uint32_t tid, uint64_t forked_ns);

#pragma GCC visibility pop
