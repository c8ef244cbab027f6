/* Snapshots made of built records. Times are in milliseconds; the spike is frame "render" of thread
 * SLOW in process HOST, from 1000 to 1400. Stacks are words, leaf first. A word may start with
 * "module!"; a user frame without one is in app, at app.c:7. */
#pragma once

#include <math.h>

#include "explain/verdict.h"

enum {
    HOST = 100,
    SLOW = 101,
};

#define MS(ms) ((uint64_t)llround((ms)*1e6))

/* x86-64 numbers, which built snapshots use on every machine. */
enum {
    CALL_READ = 0,
    CALL_POLL = 7,
    CALL_MMAP = 9,
    CALL_MUNMAP = 11,
    CALL_IOCTL = 16,
    CALL_SELECT = 23,
    CALL_PAUSE = 34,
    CALL_VFORK = 58,
    CALL_WAIT4 = 61,
    CALL_FCNTL = 72,
    CALL_FDATASYNC = 75,
    CALL_FUTEX = 202,
    CALL_RESTART = 219,
    CALL_CLOCK_NANOSLEEP = 230,
    CALL_EPOLL_WAIT = 232,
    CALL_IO_URING_ENTER = 426,
};

#define BY_FUTEX "try_to_wake_up wake_up_q futex_wake do_futex __x64_sys_futex do_syscall_64"
#define BY_TIMER                                                            \
    "try_to_wake_up hrtimer_wakeup __hrtimer_run_queues hrtimer_interrupt " \
    "asm_sysvec_apic_timer_interrupt"

/* Threads 100 to 199 belong to HOST, 200 to 299 to process 200, and so on. */
struct planted_wait {
    uint32_t tid;
    double on, off, wake, end; /* `end` defaults to `wake` */
    bool runnable;
    enum wait_state state; /* WAIT_SLEEPING by default */
    unsigned flags;
    int syscall;
    uint64_t arguments[4];
    uint32_t owner;
    double stolen;
    uint16_t cpu;
    const char *kernel, *user;
    uint32_t predecessor;
    uint32_t waker; /* adds a WAKE */
    unsigned waker_flags;
    const char *waker_kernel, *waker_user;
};

/* A run with a sample every 2 ms. */
struct planted_run {
    uint32_t tid;
    double from, to;
    uint16_t cpu;
    int syscall;
    const char *kernel, *user;
};

struct scene {
    struct snapshot *snapshot;
    struct verdict *verdict;
    GHashTable *stack_numbers;
    GPtrArray *blocks;
    GPtrArray *names; /* const char *, indexed by tid */
};

struct scene *scene_new(void);
void scene_free(struct scene *scene);
DEFINE_AUTO(scene)

void scene_thread(struct scene *scene, uint32_t tid, const char *name);
void scene_add_wait(struct scene *scene, struct planted_wait wait);
void scene_add_run(struct scene *scene, struct planted_run run);
#define scene_wait(scene, ...) scene_add_wait(scene, (struct planted_wait){__VA_ARGS__})
#define scene_run(scene, ...) scene_add_run(scene, (struct planted_run){__VA_ARGS__})
void scene_span(struct scene *scene, enum trigger_kind trigger, const char *name, double from,
                double to);

/* A zeroed record with its header set, and stacks if its type has them. It belongs to the scene. */
void *scene_record(struct scene *scene, enum record_type type, size_t size, uint32_t tid, double at,
                   const char *kernel, const char *user);
struct task_ref scene_task(const struct scene *scene, uint32_t tid, unsigned flags);

/* Explains the records so far, and checks that the time adds up. */
const struct verdict *scene_verdict(struct scene *scene);

/* The text of `show` for the last verdict. */
char *scene_text(struct scene *scene, bool full);

void assert_contains(const char *text, const char *part);
