/* The threads that use markers, each with a slot here and the same slot in the channel.
 *
 * A thread finds its slot through a pthread key, behind a cache. Thread-local variables would not
 * do in a library that is loaded late: one kind can make dlopen fail, and the other allocates. */
#pragma once

#include <stdbool.h>

#include "collector/span.h"
#include "collector/writer.h"

#pragma GCC visibility push(hidden)

#define NESTED_TASKS_MAX 32
#define LOOSE_TASKS_MAX 32
#define THREAD_CACHE_BITS 12

enum thread_muting {
    THREAD_PAUSED = 1 << 0,
    THREAD_IGNORED = 1 << 1,
};

/* Only the thread itself writes here, except that others may end its frames and loose tasks. */
struct thread {
    _Alignas(64) uint32_t generation; /* of the channel in which it took the slot */
    uint32_t tid;
    uint16_t slot;
    uint8_t muting;
    bool nests_frames; /* it has used more than the first entry of `frames` */
    channel_name name;
    uint32_t refused_frames; /* begins that were dropped, whose ends are still to come */
    uint32_t task_depth;     /* may exceed NESTED_TASKS_MAX */
    _Atomic uint32_t loose_used;
    const void *pointer; /* its thread pointer */
    struct channel_thread *shared;
    struct span frames[CHANNEL_OPEN_FRAMES];
    struct span nested[NESTED_TASKS_MAX];
    struct span loose[LOOSE_TASKS_MAX]; /* overlapped tasks, regions and events */
};

/* The last slots are kept for threads that run frames, however many others there are. */
enum thread_need {
    FOR_DETAIL,
    FOR_FRAMES,
};

extern struct thread *_Atomic thread_cache[1 << THREAD_CACHE_BITS];

static inline struct thread *_Atomic *thread_cache_entry(void) {
    uint64_t hash = (uintptr_t)__builtin_thread_pointer() * 0x9e3779b97f4a7c15ULL;
    return &thread_cache[hash >> (64 - THREAD_CACHE_BITS)];
}

static inline bool thread_is_callers(const struct thread *thread) {
    return thread && thread->pointer == __builtin_thread_pointer() &&
           thread->generation == writer_generation();
}

struct thread *thread_find_or_enrol(enum thread_need need);

/* The calling thread, or NULL if there is no channel or no free slot. */
static inline struct thread *thread_self(enum thread_need need) {
    struct thread *thread = atomic_load_explicit(thread_cache_entry(), memory_order_acquire);
    return RARELY(!thread_is_callers(thread)) ? thread_find_or_enrol(need) : thread;
}

/* No slot at or past this was ever taken. */
uint32_t threads_used(void);

/* The thread in `slot`, or NULL. It may exit at any moment; its memory stays readable. */
struct thread *thread_at(uint32_t slot);

void thread_set_name(const char *text);

#pragma GCC visibility pop
