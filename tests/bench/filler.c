/* Stands in for the idle task of one CPU, to show the work that is done there and that no process's
 * CPU clock counts: timer interrupts, wake-ups, and the hooks that run in them.
 *
 * What its CPU clock counts beyond its own work is the kernel's. It prints that, in nanoseconds, at
 * each SIGUSR1. */
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "work.h"

#define TURN_NS 200000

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

    for (uint64_t own_ns = 0;;) {
        own_ns += work_for_ns(TURN_NS);
        if (is_asked) {
            is_asked = 0;
            int64_t taken_ns = (int64_t)(read_clock(CLOCK_THREAD_CPUTIME_ID) - own_ns);
            dprintf(STDOUT_FILENO, "taken %" PRId64 "\n", taken_ns);
        }
    }
}
