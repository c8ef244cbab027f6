/* The marker channel: one sealed memfd in each watched process, written by libspiked.so and mapped
 * read-only by any number of daemons. Nothing flows back, so either side may start first.
 *
 * The collector creates it as it loads, and again at a forked child's first marker. Having filled
 * in the header, it sets the calling thread's name to what it already is: the kernel reports that
 * to the daemon, which then looks for the memfd. Readers trust nothing in here. Times are the
 * process's CLOCK_MONOTONIC, and ids are those of its own PID namespace. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define CHANNEL_MEMFD_NAME "spiked-markers"
/* The pid of a daemon that the collector lets read its process under Yama. */
#define CHANNEL_READER_VARIABLE "SPIKED_READER_PID"
#define CHANNEL_MAGIC 0x314b52414d4b5053ULL /* "SPKMARK1" */

#define CHANNEL_THREADS 4096
#define CHANNEL_OPEN_FRAMES 4
#define CHANNEL_OPEN_TASKS 11
#define CHANNEL_FRAME_EVENTS 8192
#define CHANNEL_DETAIL_EVENTS 16384
#define CHANNEL_JIT_METHODS 4096
#define CHANNEL_NAME_BYTES (256 * 1024)
#define CHANNEL_TEXT_SIZE 40

enum channel_state {
    CHANNEL_UNSAID = 0, /* collecting, unless the watch started paused */
    CHANNEL_RESUMED = 1,
    CHANNEL_PAUSED = 2,
    CHANNEL_DETACHED = 3,
};

/* A name is an offset into channel.names, where NUL-terminated text stands for good. 0 is "". */
typedef uint32_t channel_name;

/* Written name first, then begin_ns with release order. Free while begin_ns is 0. */
struct channel_open_span {
    _Atomic uint64_t begin_ns;
    _Atomic channel_name name;
    uint32_t reserved;
};

/* A thread takes the lowest free slot at its first marker. A span's event is published before its
 * entry here is cleared, so a reader that looks here first and at the queues second misses none. */
struct channel_thread {
    _Atomic uint32_t tid;      /* 0 while the slot is free */
    _Atomic uint32_t muted;    /* nonzero while this thread alone is paused or ignored */
    _Atomic channel_name name; /* given through the marker API */
    uint32_t reserved;
    struct channel_open_span frames[CHANNEL_OPEN_FRAMES]; /* lowest free entry first */
    struct channel_open_span tasks[CHANNEL_OPEN_TASKS];   /* tasks and events */
};

enum channel_event_type {
    /* In the frame queue. */
    CHANNEL_FRAME = 1,    /* span; tid is the thread that began it */
    CHANNEL_SNAPSHOT = 2, /* the program asks for a snapshot; name is its reason */
    /* In the detail queue. */
    CHANNEL_TASK = 3,     /* span */
    CHANNEL_METADATA = 4, /* value */
    CHANNEL_COUNTER = 5,  /* value, after the change */
    CHANNEL_MARKER = 6,
    CHANNEL_STITCH_SPAWN = 7, /* stitch */
    CHANNEL_STITCH_ENTER = 8,
    CHANNEL_STITCH_LEAVE = 9,
};

enum channel_value_type {
    CHANNEL_UNSIGNED = 0,
    CHANNEL_SIGNED = 1,
    CHANNEL_REAL = 2,
    CHANNEL_TEXT = 3,
};

/* Event number N lives at index N modulo the queue's length. Its writer takes N from the queue's
 * head, stores 0 in `stamp`, fills in the rest, then stores channel_stamp(N) with release order. */
struct channel_event {
    _Atomic uint32_t stamp;
    uint8_t type;
    uint8_t value_type;
    uint16_t depth;
    uint32_t tid;
    channel_name name;
    uint64_t time_ns; /* for a span, its end */
    union {
        uint64_t begin_ns;
        uint64_t unsigned_value;
        int64_t signed_value;
        double real_value;
        char text[CHANNEL_TEXT_SIZE]; /* need not end in NUL */
        struct {
            uint64_t token;
            uint64_t stack_pointer;
        } stitch;
    };
};

static inline uint32_t channel_stamp(uint64_t number) {
    return (uint32_t)number | 0x80000000U;
}

/* Stamped and overwritten like events. */
struct channel_jit_method {
    _Atomic uint32_t stamp;
    uint32_t size;
    uint64_t start;
    uint64_t time_ns;
    char name[104]; /* need not end in NUL */
};

/* Sealed against shrinking and growing. Pages that are never used cost no memory. */
struct channel {
    _Atomic uint64_t magic; /* stored last */
    uint64_t address;       /* where the process has this mapped */
    uint32_t pid;
    _Atomic uint32_t state;
    _Atomic uint64_t first_resume_ns; /* when the program first resumed collection, or 0 */
    _Atomic uint32_t threads_used;    /* no slot at or past this index was ever taken */
    uint32_t reserved;
    _Atomic uint64_t refused; /* markers dropped because a table in here was full */
    _Atomic uint64_t jit_head;
    _Alignas(64) _Atomic uint64_t frame_head;
    _Alignas(64) _Atomic uint64_t detail_head;
    _Alignas(64) struct channel_thread threads[CHANNEL_THREADS];
    struct channel_event frames[CHANNEL_FRAME_EVENTS];
    struct channel_event details[CHANNEL_DETAIL_EVENTS];
    struct channel_jit_method jit[CHANNEL_JIT_METHODS];
    char names[CHANNEL_NAME_BYTES];
};

_Static_assert(sizeof(struct channel_event) == 64, "an event fills one cache line");
_Static_assert(sizeof(struct channel_thread) == 256, "threads share no cache line");
