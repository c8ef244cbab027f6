/* Maps and unmaps memory, some of it executable, between slow frames. After a line of input it does
 * so for a second or two, and prints how often a call had to wait. */
#include <spiked.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "workload.h"

static long waits_so_far(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static long map_for_a_while(void) {
    long before = waits_so_far();
    munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    for (uint64_t end_ns = now_ns() + 200000000; now_ns() < end_ns;)
        munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    return waits_so_far() - before;
}

int main(void) {
    /* A long list of mappings takes a reader long to read. */
    for (int i = 0; i < 20000; i++)
        if (mmap(NULL, 4096, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
            abort();
    map_for_a_while();
    say("ready");
    await_line();

    long waits = 0;
    for (int i = 0; i < 6; i++) {
        spiked_frame_begin("map");
        waits += map_for_a_while();
        spiked_frame_end("map");
    }
    printf("waits %ld\n", waits);
    say("done");
    await_line();
    return 0;
}
