/* What workloads share, in C and C++. The helpers that take time are always inlined, so a stall
 * lies in the function that planted it, with the helper as an inlined frame above it. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* For a function that a test looks for in a stack. End it with KEEP_FRAME(), or its last call may
 * become a jump. */
#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __attribute__((noipa))
#endif
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")
#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

ALWAYS_INLINE uint64_t now_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

/* Computes, and seldom looks at the clock, so that samples land in the caller's own code. */
ALWAYS_INLINE void spin_ms(unsigned ms) {
    uint64_t end_ns = now_ns() + (uint64_t)ms * 1000000U;
    while (now_ns() < end_ns)
        for (unsigned i = 0; i < 20000; i++)
            __asm__ volatile("");
}

ALWAYS_INLINE void sleep_ms(unsigned ms) {
    struct timespec left = {(time_t)(ms / 1000), (long)(ms % 1000) * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

/* For a loop that keeps its pace: it catches up after a delay. */
ALWAYS_INLINE void sleep_until_ns(uint64_t time_ns) {
    struct timespec until = {(time_t)(time_ns / 1000000000U), (long)(time_ns % 1000000000U)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

/* A line for Process.wait_for_output(). */
static inline void say(const char *line) {
    puts(line);
    fflush(stdout);
}

/* Waits for Process.send(). False once the input is closed. */
static inline bool await_line(void) {
    char line[256];
    return fgets(line, sizeof line, stdin) != NULL;
}

static inline unsigned number_argument(int argc, char **argv, int index, unsigned fallback) {
    return index < argc ? (unsigned)strtoul(argv[index], NULL, 10) : fallback;
}

struct frame_loop {
    unsigned frames;
    unsigned pause_ms;    /* between frames */
    unsigned stall_every; /* the last of every so many frames stalls; 0 for none */
};

/* `frame` sets its own markers. */
static inline void run_frames(struct frame_loop loop, void (*frame)(bool stall)) {
    for (unsigned number = 1; number <= loop.frames; number++) {
        sleep_ms(loop.pause_ms);
        frame(loop.stall_every && number % loop.stall_every == 0);
    }
}
