/* A sleep at the end of a known chain of calls, with no markers, so that it links in every way. */
#include "workload.h"

void chain_entry(void);
void chain_neighbour(void);

/* Exported, and right before the static function. */
NOINLINE void chain_neighbour(void) {
    KEEP_FRAME();
}

NOINLINE static void chain_inner(void) {
    sleep_ms(300); /* the stall */
    KEEP_FRAME();
}

ALWAYS_INLINE void chain_folded(void) {
    chain_inner();
}

NOINLINE void chain_entry(void) {
    chain_folded();
    KEEP_FRAME();
}
