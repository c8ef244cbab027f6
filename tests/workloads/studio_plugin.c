/* The plugin of studio_host.c. Its stalls are a sleep, a lock wait and a computation, in turn. */
#include "held_lock.h"

#define STALL_MS 300

NOINLINE static void plugin_sleep(void) {
    sleep_ms(STALL_MS);
    KEEP_FRAME();
}

NOINLINE static void plugin_lock(void) {
    contend_ms(STALL_MS);
    KEEP_FRAME();
}

NOINLINE static void plugin_compute(void) {
    spin_ms(STALL_MS);
    KEEP_FRAME();
}

void plugin_render(bool stall) {
    static void (*const stalls[])(void) = {plugin_sleep, plugin_lock, plugin_compute};
    static unsigned turn;
    if (stall)
        stalls[turn++ % 3]();
    else
        spin_ms(1);
    KEEP_FRAME();
}
