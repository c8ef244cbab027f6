/* What a frame's begin and end cost, beside the two clock reads that they cannot do without.
 *
 * The loops take turns in short rounds, and each is judged by its median round. Built with
 * WORKLOAD_ITT it measures ITT frames too, for which INTEL_LIBITTNOTIFY64 must be set. */
#include <spiked.h>
#ifdef WORKLOAD_ITT
#include <ittnotify.h>
#endif

#include "median.h"

#define ROUNDS 201
#define CALLS 10000
#define NAME "studio.render"

static void two_clock_reads(void) {
    now_ns();
    now_ns();
}

static void frame(void) {
    spiked_frame_begin(NAME);
    spiked_frame_end(NAME);
}

static void task(void) {
    spiked_task_begin(NAME);
    spiked_task_end();
}

static void pause_and_resume(void) {
    spiked_pause();
    spiked_resume();
}

#ifdef WORKLOAD_ITT
static void itt_frame(void) {
    static __itt_domain *domain;
    if (!domain)
        domain = __itt_domain_create(NAME);
    __itt_frame_begin_v3(domain, NULL);
    __itt_frame_end_v3(domain, NULL);
}
#endif

static struct subject {
    const char *name;
    void (*call)(void);
    uint64_t rounds_ns[ROUNDS];
} subjects[] = {
    {.name = "two clock reads", .call = two_clock_reads},
    {.name = "frame", .call = frame},
#ifdef WORKLOAD_ITT
    {.name = "ITT frame", .call = itt_frame},
#endif
    {.name = "task", .call = task},
    {.name = "pause and resume", .call = pause_and_resume},
};

#define SUBJECTS (sizeof subjects / sizeof *subjects)

static double call_ns(const struct subject *subject, int quartile) {
    int round = (ROUNDS - 1) * quartile / 4;
    return (double)subject->rounds_ns[round] / CALLS;
}

int main(void) {
#ifdef WORKLOAD_ITT
    if (!__itt_get_timestamp()) {
        fputs("marker_cost: set INTEL_LIBITTNOTIFY64 to the path of libspiked.so\n", stderr);
        return 1;
    }
#endif
    for (int round = 0; round < ROUNDS; round++)
        for (struct subject *subject = subjects; subject < subjects + SUBJECTS; subject++) {
            uint64_t start_ns = now_ns();
            for (int i = 0; i < CALLS; i++)
                subject->call();
            subject->rounds_ns[round] = now_ns() - start_ns;
        }

    printf("%-18s %9s %15s %9s %6s\n", "", "median ns", "quartiles", "extra ns", "ratio");
    for (struct subject *subject = subjects; subject < subjects + SUBJECTS; subject++) {
        qsort(subject->rounds_ns, ROUNDS, sizeof *subject->rounds_ns, by_value);
        double median = call_ns(subject, 2);
        double clocks = call_ns(subjects, 2);
        printf("%-18s %9.1f %7.1f %7.1f %9.1f %6.2f\n", subject->name, median, call_ns(subject, 1),
               call_ns(subject, 3), median - clocks, median / clocks);
    }
}
