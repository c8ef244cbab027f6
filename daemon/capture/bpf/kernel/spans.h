/* Spans that the kernel times: counting them, reporting them, and noticing the late ones. */
#pragma once

#include "capture/bpf/kernel/output.h"
#include "capture/bpf/kernel/task.h"

#define ORDINARY_SPAN_GAP_NS 10000000ULL
#define NOTICE_GAP_NS 100000000ULL
#define BOARD_SLOTS 256
#define BOARD_PROBES 4

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, COUNTERS_MAX);
    __type(key, uint32_t);
    __type(value, struct duration_counts);
} counters SEC(".maps");

struct timed_span {
    uint64_t begin_ns;
    uint64_t late_ns; /* how long it may take before it is late */
    uint8_t trigger;
    uint8_t counter;
    uint8_t flags;
};

/* What a thread has open. */
struct open_spans {
    uint64_t late_at_ns;     /* of the first to become late; 0 if none is open */
    uint64_t marked_ns;      /* when its marked span began; the daemon reports that one */
    struct timed_span timed; /* the oldest of the others */
};

/* Threads that are off the CPU with a span open post it on the board, which ticks scan. So a
 * watch is armed in time even while the daemon itself is starved. */
struct posting {
    uint64_t tid; /* 0 while the slot is free */
    uint64_t watches;
    uint64_t noticed_ns;
    uint32_t pid;
    struct open_spans spans;
};

static struct posting board[BOARD_SLOTS];
/* Bit N: slot N was posted since a scan last found it free. */
static uint64_t board_marks[BOARD_SLOTS / 64];
static uint64_t board_scanned_ns;

INLINE void write_span(uint32_t pid, uint32_t tid, const struct timed_span *span, uint64_t end_ns,
                       uint8_t flags, bool is_urgent) {
    struct {
        struct record head;
        uint64_t begin_ns;
        uint8_t trigger;
        uint8_t flags;
        uint16_t depth;
        uint32_t probe;
        uint64_t empty_name;
    } record = {
        .head = record_head(RECORD_SPAN, sizeof record, pid, tid, end_ns),
        .begin_ns = span->begin_ns,
        .trigger = span->trigger,
        .flags = flags,
        .probe = span->counter,
    };
    _Static_assert(sizeof record == sizeof(struct record_span) + sizeof(uint64_t), "a span");
    write_record(&record, sizeof record, is_urgent);
}

INLINE struct duration_counts *counts_at(uint32_t counter) {
    return bpf_map_lookup_elem(&counters, &counter);
}

/* Counts a span that has ended. Late ones are written, and ordinary ones now and then. */
VERIFIED_ONCE int close_span(struct thread_state *thread, const struct timed_span *span,
                             uint64_t end_ns) {
    if (!thread || !span || !span->late_ns || !span->begin_ns || end_ns < span->begin_ns ||
        thread->was_paused)
        return 0;

    uint64_t duration_ns = end_ns - span->begin_ns;
    struct duration_counts *counts = counts_at(span->counter);
    if (counts && !span->flags) {
        ATOMIC_ADD(&counts->buckets[duration_bucket(duration_ns) % DURATION_BUCKETS], 1);
        ATOMIC_ADD(&counts->sum_ns, duration_ns);
        if (duration_ns > counts->worst_ns)
            counts->worst_ns = duration_ns;
    }

    bool is_late = duration_ns >= span->late_ns;
    bool is_due = is_in_focus(thread) && end_ns - thread->span_written_ns >= ORDINARY_SPAN_GAP_NS;
    if (is_late || is_due) {
        thread->span_written_ns = end_ns;
        write_span(thread->pid, thread->tid, span, end_ns, span->flags, false);
    }
    return is_late;
}

INLINE struct timed_span span_of(const struct thread_state *thread, enum trigger_kind kind,
                                 uint64_t begin_ns) {
    return (struct timed_span){
        .begin_ns = begin_ns,
        .late_ns = late_ns(thread, kind),
        .trigger = (uint8_t)kind,
        .counter = thread->rules.counters[kind],
    };
}

INLINE void note_deadline(struct open_spans *spans, uint64_t late_at_ns) {
    if (!spans->late_at_ns || late_at_ns < spans->late_at_ns)
        spans->late_at_ns = late_at_ns;
}

VERIFIED_ONCE int note_open_span(struct open_spans *spans, const struct timed_span *span) {
    if (!spans || !span || !span->begin_ns || !span->late_ns)
        return 0;
    note_deadline(spans, span->begin_ns + span->late_ns);
    if (!spans->timed.begin_ns || span->begin_ns < spans->timed.begin_ns)
        spans->timed = *span;
    return 0;
}

/* Arms `watches` if one of the spans is late. True if the daemon should hear of it. */
INLINE bool check_lateness(const struct open_spans *spans, uint64_t watches, uint64_t noticed_ns,
                           uint64_t now_ns) {
    if (!spans->late_at_ns || now_ns < spans->late_at_ns)
        return false;
    if (now_ns - spans->late_at_ns < ARMING_LIMIT_NS)
        arm(watches, now_ns);
    return spans->timed.begin_ns && spans->timed.begin_ns < now_ns &&
           now_ns - noticed_ns >= NOTICE_GAP_NS;
}

INLINE void board_withdraw(struct thread_state *thread) {
    if (!thread->board_slot)
        return;
    struct posting *posting = &board[(thread->board_slot - 1U) % BOARD_SLOTS];
    FRESH(posting->spans.late_at_ns) = 0;
    FRESH(posting->tid) = 0;
    thread->board_slot = 0;
}

/* With every slot near its own taken, the thread goes unposted: others then keep the watch armed
 * or are not late either. */
VERIFIED_ONCE int board_post(struct thread_state *thread, const struct open_spans *spans) {
    if (!thread || !spans)
        return 0;
    board_withdraw(thread);
    if (!spans->late_at_ns || thread->was_paused)
        return 0;

    for (uint32_t probe = 0; probe < BOARD_PROBES; probe++) {
        uint64_t slot = (thread->tid + probe * 67ULL) % BOARD_SLOTS;
        struct posting *posting = &board[slot];
        if (__sync_val_compare_and_swap(&posting->tid, 0, thread->tid) != 0)
            continue;
        posting->pid = thread->pid;
        posting->watches = thread->rules.watches;
        posting->noticed_ns = thread->noticed_ns;
        posting->spans.timed = spans->timed;
        /* An exchange, so that a scan that sees the deadline sees the rest. */
        __sync_lock_test_and_set(&posting->spans.late_at_ns, spans->late_at_ns);
        if (!(FRESH(board_marks[slot / 64]) & (1ULL << (slot % 64))))
            __sync_fetch_and_or(&board_marks[slot / 64], 1ULL << (slot % 64));
        thread->board_slot = (uint16_t)(slot + 1);
        break;
    }
    return 0;
}

VERIFIED_ONCE int board_check(uint64_t slot, uint64_t now_ns) {
    slot %= BOARD_SLOTS;
    struct posting *posting = &board[slot];
    if (!FRESH(posting->tid)) {
        /* Looking again after clearing the mark catches a thread that has just posted. */
        __sync_fetch_and_and(&board_marks[slot / 64], ~(1ULL << (slot % 64)));
        if (FRESH(posting->tid))
            __sync_fetch_and_or(&board_marks[slot / 64], 1ULL << (slot % 64));
        return 0;
    }

    uint64_t late_at_ns = FRESH(posting->spans.late_at_ns);
    if (!late_at_ns || now_ns < late_at_ns)
        return 0;
    struct posting copy = *posting;
    if (__sync_val_compare_and_swap(&posting->spans.late_at_ns, 0, 0) != late_at_ns)
        return 0;
    if (check_lateness(&copy.spans, copy.watches, copy.noticed_ns, now_ns)) {
        posting->noticed_ns = now_ns;
        write_span(copy.pid, (uint32_t)copy.tid, &copy.spans.timed, now_ns, SPAN_OPEN, false);
    }
    return 0;
}

struct board_scan {
    uint64_t now_ns;
    uint64_t marks;
    uint64_t first_slot;
};

static long scan_slot(uint32_t index, void *context) {
    const struct board_scan *scan = context;
    uint64_t marks = scan->marks >> (index % 64);
    if (marks & 1)
        board_check(scan->first_slot + index, scan->now_ns);
    return marks == 0;
}

/* One CPU in each period does it. */
VERIFIED_ONCE int board_scan(uint64_t now_ns) {
    if (now_ns - board_scanned_ns < period_ns / 2)
        return 0;
    board_scanned_ns = now_ns;
    for (uint64_t word = 0; word < BOARD_SLOTS / 64; word++) {
        struct board_scan scan = {now_ns, board_marks[word], word * 64};
        if (scan.marks)
            bpf_loop(64, scan_slot, &scan, 0);
    }
    return 0;
}
