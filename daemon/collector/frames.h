/* Pairs the begins and ends of frames. */
#pragma once

#include "collector/names.h"
#include "collector/threads.h"

#pragma GCC visibility push(hidden)

/* Ends the calling thread's frame of this name, if it has one, and begins another. `id` may be 0.
 */
void frame_begin(struct name *name, uint64_t id);

/* For a name that has never seen an end, and so is marked by begins alone: ends its frame on
 * whichever other thread began last. */
void frame_take_over(struct name *name);

/* Ends the calling thread's frame of this name, or else another thread's. Ids must agree if both
 * are nonzero. */
void frame_end(struct name *name, uint64_t id);

/* Records a frame that the program timed itself. */
void frame_submit(const struct name *name, uint64_t begin_ns, uint64_t end_ns);

/* Takes the frames of an exiting thread out of the channel. Another thread may still end them. */
void frames_leave_behind(struct thread *thread);

#pragma GCC visibility pop
