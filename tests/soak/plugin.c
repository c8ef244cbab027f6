/* The plugin of host.c. It is built twice, with another STALL each time, so that a stack named from
 * the wrong generation shows. */
#include <string.h>

#include "held_lock.h"

#ifndef STALL
#define STALL stall_in_even_plugin
#endif
#define STALL_MS 400

NOINLINE static void STALL(const char *kind) {
    if (strcmp(kind, "sleep") == 0)
        sleep_ms(STALL_MS);
    else if (strcmp(kind, "lock") == 0)
        contend_ms(STALL_MS);
    else
        spin_ms(STALL_MS);
    KEEP_FRAME();
}

/* `stall` is NULL for an ordinary frame. */
void plugin_render(const char *stall) {
    if (stall)
        STALL(stall);
    for (unsigned i = 0; i < 10000; i++)
        __asm__ volatile("");
}
