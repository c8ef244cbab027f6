/* Stands in for the idle task of one CPU, to show the work that is done there and that no process's
 * CPU clock counts: timer interrupts, wake-ups, and the hooks that run in them.
 *
 * It does nothing but read the clock, so a gap between two readings is time that it did not have.
 * The part of its CPU time that was gaps is the kernel's. It prints that, in nanoseconds, at each
 * SIGUSR1. */
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "workload.h"

#define GAP_NS 500

static volatile sig_atomic_t is_asked;

static void ask(int number) {
    is_asked = number;
}

int main(void) {
    if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) < 0) {
        perror("sched_setscheduler");
        return EXIT_FAILURE;
    }
    signal(SIGUSR1, ask);
    say("ready");

    uint64_t own_ns = 0;
    for (uint64_t last_ns = now_ns();;) {
        uint64_t step_ns = now_ns() - last_ns;
        last_ns += step_ns;
        own_ns += step_ns < GAP_NS ? step_ns : 0;
        if (is_asked) {
            is_asked = 0;
            int64_t taken_ns = (int64_t)(read_clock(CLOCK_THREAD_CPUTIME_ID) - own_ns);
            dprintf(STDOUT_FILENO, "taken %" PRId64 "\n", taken_ns);
        }
    }
}
