/* Pairs the begins and ends of frames. The usual case, one frame at a time, is inline.
 * Callers read the clock first, so that the processor finds the name while that completes. */
#pragma once

#include "collector/control.h"
#include "collector/names.h"

#pragma GCC visibility push(hidden)

/* For a name that has never seen an end, and so is marked by begins alone: ends its frame on
 * whichever other thread began last. */
void frame_take_over(struct name *name);

/* Records a frame that the program timed itself. */
void frame_submit(const struct name *name, uint64_t begin_ns, uint64_t end_ns);

/* Takes the frames of an exiting thread out of the channel. Another thread may still end them. */
void frames_leave_behind(struct thread *thread);

/* The rest of frame_begin() and frame_end(). The first gives NULL if no entry is free. */
struct span *frame_make_room(struct thread *thread, const struct name *name, uint64_t now_ns);
void frame_find_and_end(struct thread *thread, struct name *name, uint64_t id);

/* Ends the calling thread's frame of this name, if it has one, and begins another. 0 is no id. */
static inline void frame_begin(struct name *name, uint64_t id, uint64_t now_ns) {
    struct thread *thread = thread_self(FOR_FRAMES);
    if (!thread)
        return;
    struct span *span = thread->frames;
    if (RARELY(!span_is_free(span) || thread->nests_frames))
        span = frame_make_room(thread, name, now_ns);
    if (!span)
        return;
    span_hold(span);
    span->id = id;
    span->name = name->offset;
    span->state = (uint8_t)control_span_state(thread);
    span_start(span, now_ns);
    if (RARELY(atomic_load_explicit(&name->last_opener, memory_order_relaxed) != thread->slot))
        atomic_store_explicit(&name->last_opener, thread->slot, memory_order_relaxed);
}

/* Ends the calling thread's frame of this name, or else another thread's. Ids must agree if both
 * are nonzero. */
static inline void frame_end(struct name *name, uint64_t id, uint64_t now_ns) {
    struct thread *thread = thread_self(FOR_FRAMES);
    if (!thread)
        return;
    struct span *span = thread->frames;
    if (RARELY(!span_begin_ns(span) || span->name != name->offset || span->id != id ||
               !atomic_load_explicit(&name->ended_as_frame, memory_order_relaxed)))
        frame_find_and_end(thread, name, id);
    else
        span_end(span, control_collects(thread) ? now_ns : SPAN_DISCARD);
}

#pragma GCC visibility pop
