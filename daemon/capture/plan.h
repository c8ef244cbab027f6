/* What a capture source is asked to record. The kernel programs read these as they stand. */
#pragma once

#include <stdint.h>

#include "capture/buckets.h"
#include "contract/record.h"

#define PLAN_CPU_WORDS 16
/* Function and USDT triggers in one process. */
#define PROBES_PER_PROCESS 4
#define COUNTERS_MAX 256
/* A span that stays open stops arming its watches this long after it became late. */
#define ARMING_LIMIT_NS 30000000000ULL

enum process_flags {
    PROCESS_PAUSED = 1 << 0,
    PROCESS_STARTS_PAUSED = 1 << 1, /* until its marker channel says otherwise */
    PROCESS_CHOSEN_ONLY = 1 << 2,   /* other threads are recorded only while armed */
    PROCESS_FRAME_POINTERS = 1 << 3,
    PROCESS_NO_STACKS = 1 << 4,
    PROCESS_SOME_CPUS = 1 << 5, /* `cpus` applies */
};

/* The needs of all the watches on one process, merged. Watches are bits. */
struct process_rules {
    uint64_t watches;
    uint64_t state_address; /* of channel.state in the process, or 0 */
    uint32_t flags;
    uint32_t stack_bytes;
    /* For the triggers that the source times: when a span is late, or 0 if nobody asked. */
    uint32_t late_us[TRIGGER_DUMP];
    uint8_t counters[TRIGGER_DUMP]; /* where its duration is counted; probes bring their own */
};

struct process_plan {
    struct process_rules rules;
    uint64_t inherited; /* the watches that follow it into its children */
    uint64_t cpus[PLAN_CPU_WORDS];
};

enum thread_plan_flags {
    PLAN_FOCUS = 1 << 0,
    PLAN_CHOSEN = 1 << 1, /* by --thread */
};

struct thread_plan {
    uint64_t begin_address; /* of the begin_ns of its outermost marked span, or 0 */
    uint64_t muted_address; /* of its channel_thread.muted, or 0 */
    uint32_t late_us;       /* for that span */
    uint32_t flags;
};

/* Spans that the source timed itself. The numbers only grow, and wrap. */
struct duration_counts {
    uint64_t sum_ns;
    uint64_t worst_ns;
    uint64_t probe_hits;
    uint32_t buckets[DURATION_BUCKETS];
};

enum probe_role {
    PROBE_ENTRY,
    PROBE_RETURN,
    PROBE_BEGIN,
    PROBE_END,
};

/* Travels with a probe. A RECORD_CALLER's `probe` is the whole of it; a RECORD_SPAN's `probe` is
 * its counter. */
union probe_tag {
    struct {
        uint8_t role;
        uint8_t slot; /* below PROBES_PER_PROCESS */
        uint8_t counter;
        uint8_t reserved;
        uint32_t serial; /* of the trigger's attachment to one process */
    };
    uint64_t bits;
};
