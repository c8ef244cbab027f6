/* ping_pong MILLISECONDS
 *
 * Two processes pass a byte back and forth through pipes: on one CPU, two switches and four system
 * calls for each round trip. Prints the CPU time of one in nanoseconds, interrupts included. */
#include <unistd.h>

#include "workload.h"

#define TRIPS_PER_CLOCK_READ 200

static bool pass(int from, int to) {
    char byte = 0;
    return write(to, &byte, 1) == 1 && read(from, &byte, 1) == 1;
}

int main(int argc, char **argv) {
    int there[2];
    int back[2];
    pid_t child = pipe(there) == 0 && pipe(back) == 0 ? fork() : -1;
    if (child < 0)
        return EXIT_FAILURE;
    if (child == 0) {
        close(there[1]);
        for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
            continue;
        return EXIT_SUCCESS;
    }

    clockid_t child_clock;
    if (clock_getcpuclockid(child, &child_clock) != 0)
        return EXIT_FAILURE;
    uint64_t begin_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID) + read_clock(child_clock);
    uint64_t until_ns = now_ns() + (uint64_t)number_argument(argc, argv, 1, 1000) * 1000000U;
    uint64_t trips = 0;
    do {
        if (!pass(back[0], there[1]))
            return EXIT_FAILURE;
    } while (++trips % TRIPS_PER_CLOCK_READ != 0 || now_ns() < until_ns);
    uint64_t end_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID) + read_clock(child_clock);
    printf("%.1f\n", (double)(end_ns - begin_ns) / (double)trips);
}
