/* All the threads of a snapshot side by side: for dumps, and for tables. */
#pragma once

#include "explain/verdict.h"

struct activity {
    const struct timeline *thread;
    struct profile *profile;
    struct finding finding; /* how it spent most of the time */
    struct finding work;    /* its time on a CPU, if that is notable and not `finding`; else zero */
};

/* Idle threads that wait with the same stack. */
struct idlers {
    const struct stack *stack; /* NULL for those without one */
    uint64_t count;
};

struct roster {
    GArray *active; /* struct activity, the one with most time on a CPU first */
    GArray *idle;   /* struct idlers, the largest group first */
    uint64_t idle_count;
};

struct roster *roster_new(const struct verdict *verdict);
void roster_free(struct roster *roster);
DEFINE_AUTO(roster)

enum grouping {
    GROUP_BY_THREAD,
    GROUP_BY_MODULE,
    GROUP_BY_FUNCTION,
};

struct breakdown_options {
    enum grouping grouping;
    const GPtrArray *threads; /* globs for a name or tid; if empty, the threads that are not idle */
    const GPtrArray *modules; /* globs; unless empty, only stacks that pass through one count */
};

struct breakdown_row {
    char *name;
    uint32_t tid; /* 0 unless grouped by thread */
    uint64_t state_ns[THREAD_STATES];
    uint64_t total_ns;
};

/* The known time within the spike as struct breakdown_row *, largest first. */
GPtrArray *breakdown_new(const struct verdict *verdict, const struct breakdown_options *options);
