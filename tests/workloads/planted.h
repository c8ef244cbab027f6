/* A program that runs a few ordinary frames, then one that stalls in the way its argument names.
 * The frames carry that name. After the first it waits for a line of input, or its end. */
#pragma once

#include <pthread.h>
#include <spiked.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

#define STALL_MS 400

struct plant {
    const char *name;
    void (*prepare)(void); /* just before the frame; may be NULL */
    void (*stall)(void);
};

#define MUST(condition)         \
    do {                        \
        if (!(condition)) {     \
            perror(#condition); \
            exit(1);            \
        }                       \
    } while (0)

NOINLINE static void ordinary_work(void) {
    spin_ms(3);
    KEEP_FRAME();
}

static inline void run_planted_frame(const struct plant *plant, int number, bool stalls) {
    if (stalls && plant->prepare)
        plant->prepare();
    spiked_frame_begin(plant->name);
    spiked_note_int("frame", number);
    ordinary_work();
    if (stalls) {
        spiked_task_begin("detour");
        plant->stall();
        spiked_task_end();
    }
    spiked_frame_end(plant->name);
    sleep_ms(10);
}

static inline int run_plant(const struct plant *plants, int argc, char **argv) {
    for (; argc > 1 && plants->name; plants++) {
        if (strcmp(plants->name, argv[1]) != 0)
            continue;
        run_planted_frame(plants, 1, false);
        await_line();
        for (int number = 2; number <= 12; number++)
            run_planted_frame(plants, number, number == 11);
        return 0;
    }
    fputs("name a stall\n", stderr);
    return 2;
}
