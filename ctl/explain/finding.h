/* How a thread lost most of some stretch of time. */
#pragma once

#include "explain/profile.h"

struct finding {
    enum cause cause;
    enum thread_state state;
    uint64_t ns;
    uint64_t waits;            /* how many were summed; 0 for time on a CPU */
    const struct stack *stack; /* NULL if there is none */
    size_t common_depth; /* counted from the root: the innermost function with most of the time */
    double place_share;  /* the part of the time with stacks that passes through finding_place() */
    const struct segment *segment; /* the longest with that stack, or NULL */
    const struct record *evidence; /* whose kernel stack goes with it, or NULL */
    const char *syscall;           /* its name, or NULL */
    /* The kernel function that shows the cause, or for CAUSE_DEVICE the driver's; or NULL. */
    const struct kernel_symbol *kernel_place;
    /* Another cause that added a quarter of the time or more. `second_ns` is 0 if none did. */
    enum cause second_cause;
    uint64_t second_ns;
};

/* For the cause that adds most to `profile` beyond `usual`, which may be NULL. Unknown time counts
 * as a cause like any other. */
struct finding finding_of_excess(const struct history *history, const struct profile *profile,
                                 const struct profile *usual);

/* For the largest known cause, if it covers a fair part of the time. Threads that are not in focus
 * are recorded only late in a spike, so gaps in their time are normal. */
struct finding finding_of_known_time(const struct history *history, const struct profile *profile);

struct finding finding_of_cause(const struct history *history, const struct profile *profile,
                                const struct profile *usual, enum cause cause);

/* The innermost frame that holds for most of the time and is the program's own, or NULL. */
const struct frame *finding_place(const struct finding *finding);
