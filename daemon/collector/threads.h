/* The threads that use markers, each with a slot here and the same slot in the channel.
 *
 * A thread finds its slot through a pthread key. Thread-local variables would not do in a library
 * that is loaded late: one kind can make dlopen fail, and the other allocates on first use. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "collector/span.h"
#include "collector/writer.h"

#pragma GCC visibility push(hidden)

#define NESTED_TASKS_MAX 32
#define LOOSE_TASKS_MAX 32

enum thread_muting {
    THREAD_PAUSED = 1 << 0,
    THREAD_IGNORED = 1 << 1,
};

/* Only the thread itself writes here, except that others may end its frames and loose tasks. */
struct thread {
    _Alignas(64) uint32_t generation; /* of the channel in which it took the slot; never 0 */
    uint32_t tid;
    uint16_t slot;
    uint16_t muting;
    channel_name name;
    uint32_t refused_frames; /* begins that were dropped, whose ends are still to come */
    uint32_t task_depth;     /* may exceed NESTED_TASKS_MAX */
    _Atomic uint32_t loose_used;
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

extern pthread_key_t thread_key;

struct thread *thread_enrol(enum thread_need need);

/* The calling thread, or NULL if there is no channel or no free slot. */
static inline struct thread *thread_self(enum thread_need need) {
    uint32_t generation = writer_generation();
    struct thread *thread = generation ? pthread_getspecific(thread_key) : NULL;
    return thread && thread->generation == generation ? thread : thread_enrol(need);
}

/* No slot at or past this was ever taken. */
uint32_t threads_used(void);

/* The thread in `slot`, or NULL. It may exit at any moment; its memory stays readable. */
struct thread *thread_at(uint32_t slot);

void thread_set_name(const char *text);

#pragma GCC visibility pop
