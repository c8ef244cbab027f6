/* The records that flow from a capture source through the ring into a snapshot.
 *
 * They are stored as they stand here: little-endian, padded to eight bytes. A release may add
 * types, flags and trailing fields; it never moves a field. Times are CLOCK_MONOTONIC. Process and
 * thread ids are those of the daemon's PID namespace, and 0 for a task outside it.
 *
 * Each record proves a stretch of one thread's time by itself. Time that no record covers is
 * unknown, so a lost or filtered record can never turn into a wrong answer. */
#pragma once

#include <stdint.h>

/* Waits at least this long carry stacks. */
#define LONG_WAIT_NS 1000000ULL
#define KERNEL_FRAMES_MAX 48
#define TASK_NAME_SIZE 16
/* Longest frame, task, metadata or JIT name, with its NUL. */
#define MARKER_NAME_SIZE 256
#define NO_SYSCALL (-1)
#define UNKNOWN_SYSCALL (-2)

enum record_type {
    RECORD_SAMPLE = 1,
    RECORD_WAIT = 2,
    RECORD_WAKE = 3,
    RECORD_SIGNAL = 4,
    RECORD_SPAN = 5,
    RECORD_NOTE = 6,
    RECORD_STITCH = 7,
    RECORD_THREAD = 8,
    RECORD_EXIT = 9,
    RECORD_MAPPING = 10,
    RECORD_JIT = 11,
    RECORD_OCCUPANT = 12,
    RECORD_TALLY = 13,
    /* These steer the daemon and are never stored. */
    RECORD_FORK = 64,
    RECORD_EXEC = 65,
    RECORD_RENAME = 66,
    RECORD_CALLER = 67,
    RECORD_REMAP = 68, /* no body: the mappings may have changed since time_ns; list them again */
};

enum trigger_kind {
    TRIGGER_FRAME = 0,
    TRIGGER_TASK = 1,
    TRIGGER_FUNCTION = 2,
    TRIGGER_USDT = 3,
    TRIGGER_LOOP = 4,
    TRIGGER_BLOCKED = 5,
    TRIGGER_STARVED = 6,
    TRIGGER_BUSY = 7,
    TRIGGER_DUMP = 8, /* `spikectl dump`, or the program's own request */
    TRIGGER_KINDS
};

struct record {
    uint64_t time_ns;
    uint32_t size; /* of the whole record; a multiple of eight */
    uint16_t type;
    uint16_t cpu;
    uint32_t pid;
    uint32_t tid;
};

/* Follows the header of SAMPLE, WAIT, WAKE and SIGNAL. At `offset` come `kernel_frames` 64-bit
 * words, leaf first: addresses in the daemon, indexes into the kernel symbol list in a snapshot.
 * In the daemon a nonzero `user` says that a struct user_stack comes next. In a snapshot the user
 * stacks are in a part of their own, and `user` is the stack's number there, counted from 1. */
struct record_stacks {
    uint16_t offset;
    uint16_t kernel_frames;
    uint32_t user;
};

enum user_stack_kind {
    USER_STACK_BYTES = 0,     /* memory from `address` up, to be unwound */
    USER_STACK_ADDRESSES = 1, /* code addresses from a frame-pointer walk, leaf first */
};

enum user_stack_flags {
    USER_STACK_CAPPED = 1 << 0,  /* the stack in use is larger than the copy limit */
    USER_STACK_FOREIGN = 1 << 1, /* not the thread's own stack: a coroutine or signal stack */
    USER_STACK_HOLES = 1 << 2,   /* some pages could not be read and are zero */
};

/* Followed by `register_count` 64-bit registers in DWARF order, the instruction pointer last (see
 * arch/), then by `bytes` bytes, a multiple of eight. */
struct user_stack {
    uint64_t valid_registers; /* bit N: register N holds a real value */
    uint64_t address;
    uint32_t bytes;
    uint16_t flags;
    uint8_t kind;
    uint8_t register_count;
};

enum task_flags {
    TASK_IS_WATCHED = 1 << 0,
    TASK_IS_KERNEL = 1 << 1,
    TASK_IS_IDLE = 1 << 2,
    TASK_IS_KNOWN = 1 << 3, /* clear when the source could not tell who it was */
};

/* A task that acted on a watched thread. The texts need not end in NUL. */
struct task_ref {
    uint32_t pid;
    uint32_t tid;
    uint32_t flags;
    char name[TASK_NAME_SIZE];
    char cgroup[36]; /* last path component; only for tasks outside the watch */
};

enum sample_flags {
    SAMPLE_IN_KERNEL = 1 << 0,
    SAMPLE_FILTERED = 1 << 1, /* a filter removed the stacks */
};

/* The thread was on a CPU from `on_ns` (0 if unknown) to time_ns. */
struct record_sample {
    struct record head;
    struct record_stacks stacks;
    uint64_t on_ns;
    uint32_t period_ns; /* the CPU time this sample stands for; 0 for a mere sighting */
    int32_t syscall;
    uint32_t flags;
    uint32_t reserved;
};

enum wait_state {
    WAIT_RUNNABLE = 0, /* preempted or yielded */
    WAIT_SLEEPING = 1,
    WAIT_UNINTERRUPTIBLE = 2,
    WAIT_STOPPED = 3,
    WAIT_TRACED = 4,
    WAIT_FROZEN = 5,
};

enum wait_flags {
    WAIT_ONGOING = 1 << 0,   /* still waiting at time_ns; a later record may repeat this wait */
    WAIT_IO = 1 << 1,        /* the kernel counted it as I/O wait */
    WAIT_MEMSTALL = 1 << 2,  /* the kernel counted it as a memory stall */
    WAIT_THROTTLED = 1 << 3, /* its cgroup was over the CPU limit while it was runnable */
    WAIT_POLLED = 1 << 4,    /* seen by polling: the true wait may be longer at both ends */
    WAIT_FILTERED = 1 << 5,  /* a filter removed the user stack */
};

/* One stay off the CPU, written when it ends. The thread ran from `on_ns` (0 if unknown) to
 * `off_ns`, waited in `state` until `wake_ns`, and was runnable from then to time_ns. `wake_ns`
 * equals `off_ns` for WAIT_RUNNABLE, and is 0 if no wake-up was seen. `off_ns` of a wait that
 * predates the watch may be later than the truth. */
struct record_wait {
    struct record head;
    struct record_stacks stacks;
    uint64_t on_ns;
    uint64_t off_ns;
    uint64_t wake_ns;
    uint64_t stolen_ns; /* taken by the hypervisor between on_ns and off_ns */
    uint64_t arguments[4];
    int32_t syscall; /* in the numbering of the snapshot's architecture */
    uint16_t state;
    uint16_t flags;
    /* For a futex that looks like a contended glibc mutex, its owner field: a thread id in the
     * process's own namespace. Read as the wait began, or at time_ns if ongoing. 0 if none. */
    uint32_t lock_owner;
    uint32_t reserved;
    struct task_ref predecessor; /* who left the CPU to this thread after a long runnable wait */
};

/* The header's thread was woken while `waker` was the current task. The stacks are the waker's;
 * only its kernel stack tells whether it did the waking or was merely interrupted. A watched waker
 * had been on its CPU since `waker_on_ns`. time_ns equals the `wake_ns` of the wait it ends,
 * unless the thread had not left its CPU yet. */
struct record_wake {
    struct record head;
    struct record_stacks stacks;
    uint64_t waker_on_ns;
    struct task_ref waker;
};

/* A stop signal was sent to the header's process. The stacks are the sender's. */
struct record_signal {
    struct record head;
    struct record_stacks stacks;
    uint32_t signal;
    uint32_t reserved;
    struct task_ref sender;
};

/* While a watch was armed, a tick found this unwatched task on the header's CPU. */
struct record_occupant {
    struct record head;
    uint32_t period_ns;
    uint32_t reserved;
    struct task_ref task;
};

/* Totals of a thread since its start, from a source that cannot see each switch. */
struct record_tally {
    struct record head;
    uint64_t running_ns;
    uint64_t runnable_ns; /* UINT64_MAX if the kernel does not count it */
};

enum span_flags {
    SPAN_OPEN = 1 << 0,      /* had not ended at time_ns */
    SPAN_AT_LEAST = 1 << 1,  /* its end was not seen; time_ns is when it was last known to run */
    SPAN_ABANDONED = 1 << 2, /* in the daemon only: an open span turned out to be none */
};

/* A frame, task, call, loop turn or scheduler episode from `begin_ns` to time_ns. Very frequent
 * ordinary spans that the kernel times are sampled. */
struct record_span {
    struct record head;
    uint64_t begin_ns;
    uint8_t trigger; /* enum trigger_kind */
    uint8_t flags;
    uint16_t depth; /* of a task in its thread's stack of tasks */
    uint32_t probe; /* in the daemon only: which probe timed it */
    char name[];
};

enum note_kind {
    NOTE_METADATA = 0,
    NOTE_COUNTER = 1,
    NOTE_MARKER = 2,
};

/* Something the program said. `text` holds a name, a NUL, a value as text and a NUL. */
struct record_note {
    struct record head;
    uint64_t kind;
    char text[];
};

enum stitch_kind {
    STITCH_SPAWN = 0, /* the thread starts parallel work */
    STITCH_ENTER = 1, /* the thread starts a piece of that work */
    STITCH_LEAVE = 2,
};

/* `stack_pointer` is that of the function that made the ITT call. */
struct record_stitch {
    struct record head;
    uint64_t kind;
    uint64_t token;
    uint64_t stack_pointer;
};

enum thread_flags {
    THREAD_IS_NEW = 1 << 0, /* created at time_ns by `parent_pid` */
    THREAD_IN_FOCUS = 1 << 1,
};

/* Names a thread. A snapshot has one for each thread of the processes in it. */
struct record_thread {
    struct record head;
    uint32_t inner_tid; /* as the thread itself sees it */
    uint32_t parent_pid;
    uint32_t flags;
    uint32_t reserved;
    char name[64];
};

/* The thread ran from `on_ns` (0 if unknown) and exited at time_ns. */
struct record_exit {
    struct record head;
    uint64_t on_ns;
};

#define NO_MODULE UINT32_MAX

/* Executable memory, valid from time_ns until `until_ns`. Where mappings overlap, the latest one
 * made before the moment in question holds. */
struct record_mapping {
    struct record head;
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t until_ns; /* UINT64_MAX while not known to be gone */
    uint64_t device;
    uint64_t inode;
    uint32_t module; /* in a snapshot: index into its modules, or NO_MODULE for anonymous memory */
    uint32_t reserved;
    char path[]; /* empty in a snapshot */
};

/* Generated code, announced through the ITT JIT API at time_ns. */
struct record_jit {
    struct record head;
    uint64_t start;
    uint64_t end;
    char name[];
};

/* The header's process was forked. EXEC has no body. */
struct record_fork {
    struct record head;
    uint64_t parent_pid;
};

struct record_rename {
    struct record head;
    char name[TASK_NAME_SIZE];
};

/* A probed function was called from a place that has no return probe yet. */
struct record_caller {
    struct record head;
    uint64_t return_address;
    uint64_t probe;
};
