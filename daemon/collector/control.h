/* Whether markers are collected: pauses of the process and of single threads. */
#pragma once

#include "collector/threads.h"
#include "common/clock.h"

#pragma GCC visibility push(hidden)

enum control_request {
    CONTROL_PAUSE,
    CONTROL_RESUME,
    CONTROL_DETACH,
    /* Advisor's requests nest. A pop undoes the latest push, of either kind. */
    CONTROL_PUSH_PAUSE,
    CONTROL_PUSH_NOTHING,
    CONTROL_POP,
    CONTROL_PAUSE_THREAD,
    CONTROL_RESUME_THREAD,
    CONTROL_IGNORE_THREAD,
};

/* Zero while the process collects. */
extern _Atomic uint32_t control_stopped;

static inline bool control_collects(const struct thread *thread) {
    return !(atomic_load_explicit(&control_stopped, memory_order_relaxed) | thread->muting);
}

/* The state in which a span of `thread` begins. */
static inline enum span_state control_span_state(const struct thread *thread) {
    return control_collects(thread) ? SPAN_RUNNING : SPAN_SUSPENDED;
}

/* The time at which a span of `thread` ends now. */
static inline uint64_t control_end_ns(const struct thread *thread) {
    return control_collects(thread) ? monotonic_ns() : SPAN_DISCARD;
}

/* The calling thread if its markers are collected, else NULL. */
static inline struct thread *control_collecting_thread(enum thread_need need) {
    struct thread *thread = thread_self(need);
    return thread && control_collects(thread) ? thread : NULL;
}

/* If this stops or restarts the caller's collection, it does the same to its open spans. */
void control_request(enum control_request request);

/* Copies the process's state to the channel. */
void control_publish(void);

#pragma GCC visibility pop
