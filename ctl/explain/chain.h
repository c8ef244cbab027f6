/* Who a thread waited for, and who they waited for in turn. */
#pragma once

#include "explain/finding.h"

struct witnesses;

/* What a thread in the chain did to the one before it. */
enum relation {
    RELATION_WOKE,
    RELATION_RELEASED,  /* held the mutex, and let go */
    RELATION_HOLDS,     /* held the mutex; no release was seen */
    RELATION_CHILD,     /* is the child that was waited for */
    RELATION_PREEMPTED, /* had the CPU */
    RELATION_STOPPED,   /* sent the stop signal */
    RELATION_RESUMED,   /* ended a stop whose beginning was not seen */
};

struct link {
    enum relation relation;
    uint32_t pid;
    uint32_t tid;
    char *thread;
    char *cgroup; /* NULL unless it is known and outside the watch */
    bool is_kernel;
    const struct timeline *timeline; /* NULL if it was not watched */
    uint64_t blamed_ns;              /* how long the one before it waited for it */
    unsigned rivals;                 /* other threads that had a part in the same wait */
    const struct record *act;        /* its WAKE or SIGNAL, with its stacks then; or NULL */
    struct finding finding;          /* what it did meanwhile */
};

/* As in the JSON: "woke", "released", "holds", "child", "preempted", "stopped" or "resumed". */
const char *relation_name(enum relation relation);

static inline struct link *link_at(const GArray *chain, guint index) {
    return &g_array_index(chain, struct link, index);
}

bool chain_holds(const GArray *chain, uint32_t tid);

/* The links behind the slow thread's `finding` in `when`, nearest first. */
GArray *chain_follow(const struct witnesses *witnesses, struct interval when,
                     const struct finding *finding);

/* If `thread` still waits for a mutex and the holders form a cycle, the links up to where it
 * closes, with *ret_tid set to the thread that the last one waits for. Else NULL. */
GArray *chain_of_deadlock(const struct witnesses *witnesses, const struct timeline *thread,
                          uint32_t *ret_tid);
