/* ping_pong MILLISECONDS
 *
 * Two processes pass a byte back and forth through pipes: on one CPU, two switches and four system
 * calls for each round trip. For each slice of the time it prints how long one took, in ns. */
#include <unistd.h>

#include "workload.h"

/* Long enough for a tool's timers to fall in each. */
#define TRIPS_PER_SLICE 4000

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

    uint64_t until_ns = now_ns() + (uint64_t)number_argument(argc, argv, 1, 1000) * 1000000U;
    for (uint64_t begin_ns = now_ns(); begin_ns < until_ns; begin_ns = now_ns()) {
        for (unsigned trip = 0; trip < TRIPS_PER_SLICE; trip++)
            if (!pass(back[0], there[1]))
                return EXIT_FAILURE;
        printf("%.1f\n", (double)(now_ns() - begin_ns) / TRIPS_PER_SLICE);
    }
}
