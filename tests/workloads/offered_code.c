/* offered_code [FILE]
 *
 * For each line of input, stalls below code at 0x10000000. That code lies in the second page of
 * FILE, whatever else FILE holds, or without one in anonymous memory. */
#include <fcntl.h>
#include <spiked.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

#define ADDRESS ((void *)0x10000000)

typedef void (*relay)(void (*callee)(void));
extern const char __start_movable[], __stop_movable[];

NOINLINE __attribute__((section("movable"), used)) static void call_back(void (*callee)(void)) {
    callee();
    KEEP_FRAME();
}

NOINLINE static void stall(void) {
    sleep_ms(300);
    KEEP_FRAME();
}

int main(int argc, char **argv) {
    size_t page = (size_t)getpagesize();
    int fd = argc > 1 ? open(argv[1], O_RDWR) : -1;
    int flags = MAP_PRIVATE | MAP_FIXED_NOREPLACE | (fd < 0 ? MAP_ANONYMOUS : 0);
    char *code = mmap(ADDRESS, page, PROT_READ | PROT_WRITE | PROT_EXEC, flags, fd, (off_t)page);
    if (code == MAP_FAILED)
        abort();
    memcpy(code, __start_movable, (size_t)(__stop_movable - __start_movable));
    __builtin___clear_cache(code, code + page);
    say("ready");
    while (await_line()) {
        spiked_frame_begin("offered");
        ((relay)code)(stall);
        spiked_frame_end("offered");
    }
    return 0;
}
