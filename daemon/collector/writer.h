/* The process's marker channel: creating it, renewing it after a fork, and adding events.
 *
 * The collector keeps its own state in private memory and only copies it to the channel, so nothing
 * that is written over the channel can lead it astray. */
#pragma once

#include <stdbool.h>

#include "contract/channel.h"

#pragma GCC visibility push(hidden)

#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* Lives in a page that the kernel zeroes in a forked child. */
struct writer_life {
    _Atomic uint32_t generation; /* differs from every ancestor's; 0 while there is no channel */
    atomic_bool attempted;
    atomic_bool settled; /* the attempt is over */
};

extern struct writer_life *writer_life;

/* Its address never changes. Use it only after writer_generation() or writer_open() gave nonzero:
 * before that, a forked child still has its parent's channel here. */
extern struct channel *writer_channel;

/* Call once, as the library loads. After a failure, writer_open() always gives 0. */
void writer_start(void);

/* The generation of this process's channel, which is created if this is the first attempt. Gives 0
 * if that failed, or is still under way on another thread after a short wait. */
uint32_t writer_open(void);

static inline uint32_t writer_generation(void) {
    return atomic_load_explicit(&writer_life->generation, memory_order_acquire);
}

/* The calling thread's id, without a system call. */
uint32_t writer_tid(void);

/* Counts a marker that was dropped or lost its name because a table was full. */
void writer_refuse(void);

/* An event that readers skip until it is given to writer_commit(). */
struct draft {
    struct channel_event *event;
    uint32_t stamp;
};

static inline struct draft writer_draft(enum channel_event_type type, uint32_t tid,
                                        channel_name name, uint64_t time_ns) {
    struct channel *channel = writer_channel;
    bool is_frame = type == CHANNEL_FRAME || type == CHANNEL_SNAPSHOT;
    uint64_t number = atomic_fetch_add_explicit(
        is_frame ? &channel->frame_head : &channel->detail_head, 1, memory_order_relaxed);
    struct channel_event *event = is_frame ? &channel->frames[number % CHANNEL_FRAME_EVENTS]
                                           : &channel->details[number % CHANNEL_DETAIL_EVENTS];
    atomic_store_explicit(&event->stamp, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    event->type = (uint8_t)type;
    event->value_type = 0;
    event->depth = 0;
    event->tid = tid;
    event->name = name;
    event->time_ns = time_ns;
    return (struct draft){event, channel_stamp(number)};
}

static inline void writer_commit(struct draft draft) {
    atomic_store_explicit(&draft.event->stamp, draft.stamp, memory_order_release);
}

#pragma GCC visibility pop
