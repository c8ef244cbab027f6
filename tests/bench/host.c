/* host THREADS FRAMES_PER_SECOND
 *
 * Each thread wakes twice a second. The frames share a fixed amount of work each second, so a frame
 * takes longer by whatever a tool takes from it. It obeys lines of input:
 *   median   prints "median NS" for the frames since the last such line
 *   stall    makes the next frame sleep, and prints "stalled NS" with the time at which it ended */
#include <inttypes.h>
#include <pthread.h>
#include <spiked.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "median.h"
#include "work.h"

#define SECOND_NS 1000000000U
#define WAKE_PERIOD_NS (SECOND_NS / 2)
#define WORK_NS_PER_SECOND (SECOND_NS / 8)
#define STALL_MS 300
#define FRAMES_KEPT 65536

static atomic_bool wants_median;
static atomic_bool wants_stall;

/* Its phase is fixed, so that the wake-ups stay evenly spread. */
static void *wake_regularly(void *phase_ns) {
    for (;;)
        sleep_until_ns((now_ns() - (uintptr_t)phase_ns) / WAKE_PERIOD_NS * WAKE_PERIOD_NS +
                       WAKE_PERIOD_NS + (uintptr_t)phase_ns);
    return NULL;
}

static void *obey(void *argument) {
    char line[32];
    while (fgets(line, sizeof line, stdin))
        *(strcmp(line, "stall\n") == 0 ? &wants_stall : &wants_median) = true;
    _exit(EXIT_SUCCESS);
    return argument;
}

static void start_thread(void *(*body)(void *), uintptr_t argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_t thread;
    errno = pthread_create(&thread, &attributes, body, (void *)argument);
    if (errno) {
        perror("cannot start a thread");
        _exit(EXIT_FAILURE);
    }
}

NOINLINE static void render(uint64_t work_ns, bool stall) {
    if (stall)
        sleep_ms(STALL_MS);
    work_for_ns(work_ns);
}

static uint64_t timed_frame(uint64_t work_ns) {
    bool stall = atomic_exchange(&wants_stall, false);
    uint64_t begin_ns = now_ns();
    spiked_frame_begin("studio.render");
    render(work_ns, stall);
    spiked_frame_end("studio.render");
    uint64_t end_ns = now_ns();
    if (stall)
        dprintf(STDOUT_FILENO, "stalled %" PRIu64 "\n", end_ns);
    return end_ns - begin_ns;
}

int main(int argc, char **argv) {
    unsigned threads = number_argument(argc, argv, 1, 4000);
    unsigned rate = number_argument(argc, argv, 2, 25);
    for (unsigned i = 0; i < threads; i++)
        start_thread(wake_regularly, (uintptr_t)i * WAKE_PERIOD_NS / threads);
    start_thread(obey, 0);
    say("ready");

    static uint64_t durations_ns[FRAMES_KEPT];
    size_t frames = 0;
    for (uint64_t due_ns = now_ns();; due_ns += SECOND_NS / rate) {
        sleep_until_ns(due_ns);
        durations_ns[frames++ % FRAMES_KEPT] = timed_frame(WORK_NS_PER_SECOND / rate);
        if (atomic_exchange(&wants_median, false)) {
            frames = frames < FRAMES_KEPT ? frames : FRAMES_KEPT;
            dprintf(STDOUT_FILENO, "median %" PRIu64 "\n", median_of(durations_ns, frames));
            frames = 0;
        }
    }
}
