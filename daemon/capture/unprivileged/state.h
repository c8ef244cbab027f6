/* The state of the perf and proc sources, shared by the files of this folder. Event loop only. */
#pragma once

#include "capture/capture.h"
#include "capture/unprivileged/outbox.h"
#include "common/foreach.h"
#include "runtime/worker.h"

struct known_thread {
    uint32_t tid;
    uint32_t inner_tid;
    char name[TASK_NAME_SIZE];
    uint64_t cpu_ns; /* as of its last check; UINT64_MAX before the first */
    struct thread_plan plan;
};

/* A watched process. */
struct target {
    uint32_t pid;
    uint64_t start_ticks;
    struct process_plan plan;
    GHashTable *threads; /* struct known_thread by tid */
    GArray *rota;        /* the tids that have yet to be checked in this round */
    bool is_listed;      /* `threads` has been complete */
    bool is_being_listed;
    uint64_t next_listing_ns;

    /* As of the last poll. */
    uint64_t polled_ns;
    struct program_layout layout;
    uint64_t code_kb;
    uint64_t shared_kb;

    uint64_t changed_ns;    /* when it last got new code */
    uint64_t stale_from_ns; /* since when its list of mappings may be wrong; 0 if it is not */
    uint64_t remapped_ns;
    uint64_t remap_debt_ns; /* a time that each listing pushes further into the future */
    uint64_t next_search_ns;
    uint64_t denied_until_ns; /* Yama logs each refusal, so none is provoked until then */
};

/* What went wrong with a thread that mattered. */
enum shortfall {
    SHORTFALL_DENIED = 1 << 0,
    SHORTFALL_NO_EVENTS = 1 << 1,
};

struct poller {
    struct capture capture;
    struct capture_request request;
    struct capture_settings settings;
    int trial_event; /* -1 for the proc source */
    GString *limits;
    unsigned shortfalls;
    unsigned told_shortfalls;

    GPtrArray *outbox;
    bool is_urgent; /* the outbox holds something that steers the daemon */
    uint64_t lost_records;
    uint64_t armed_until_ns;
    sd_event_source *timer;

    GHashTable *targets;  /* by pid */
    GHashTable *followed; /* by tid */
    struct newcomers *newcomers;
    unsigned sought_threads;      /* since the last drain */
    struct worker *memory_worker; /* apart, since a process's memory lock can be held for long */
    struct worker *survey_worker;
    bool is_closing;
};

static inline struct target *poller_target(const struct poller *poller, uint32_t pid) {
    return g_hash_table_lookup(poller->targets, GUINT_TO_POINTER(pid));
}

static inline struct known_thread *target_thread(const struct target *target, uint32_t tid) {
    return target ? g_hash_table_lookup(target->threads, GUINT_TO_POINTER(tid)) : NULL;
}

static inline struct stack_limits target_stack_limits(const struct target *target) {
    const struct process_rules *rules = &target->plan.rules;
    return (struct stack_limits){target->layout.stack_top,
                                 rules->flags & PROCESS_NO_STACKS ? 0 : rules->stack_bytes};
}
