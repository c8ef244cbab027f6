/* Runs the frames that its input asks for, and prints "done" after each line:
 *
 *   ACTION MS [COUNT [NAME]]
 *
 * is COUNT frames (1) called NAME (as the action), each of which does this for MS milliseconds:
 * sleep, spin, lock, or allocate. The action hang lasts until the next line of input. */
#include <spiked.h>
#include <string.h>
#include <sys/mman.h>

#include "held_lock.h"

NOINLINE static void do_sleep(unsigned ms) {
    sleep_ms(ms);
    KEEP_FRAME();
}

NOINLINE static void do_spin(unsigned ms) {
    spin_ms(ms);
    KEEP_FRAME();
}

NOINLINE static void do_lock(unsigned ms) {
    contend_ms(ms);
    KEEP_FRAME();
}

NOINLINE static void do_allocate(unsigned ms) {
    const size_t size = (size_t)256 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    uint64_t end_ns = now_ns() + (uint64_t)ms * 1000000;
    for (size_t at = 0; at < size && now_ns() < end_ns; at += 4096)
        memory[at] = 1;
    munmap(memory, size);
    KEEP_FRAME();
}

NOINLINE static void do_hang(unsigned ms) {
    sleep_ms(ms);
    await_line();
    KEEP_FRAME();
}

static const struct {
    const char *name;
    void (*perform)(unsigned ms);
} actions[] = {
    {"sleep", do_sleep},       {"spin", do_spin}, {"lock", do_lock},
    {"allocate", do_allocate}, {"hang", do_hang},
};

NOINLINE static void obey(const char *line) {
    char action[32] = "";
    char name[128] = "";
    unsigned ms = 0;
    unsigned count = 1;
    sscanf(line, "%31s %u %u %127[^\n]", action, &ms, &count, name);

    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        for (unsigned frame = 0; frame < count && strcmp(action, actions[i].name) == 0; frame++) {
            spiked_frame_begin(*name ? name : action);
            actions[i].perform(ms);
            spiked_frame_end(*name ? name : action);
            sleep_ms(1);
        }
    }
    say("done");
}

int main(void) {
    char line[256];
    say("ready");
    while (fgets(line, sizeof line, stdin))
        obey(line);
    return 0;
}
