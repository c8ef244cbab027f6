/* Has no markers of its own: libomp makes a frame of each parallel region. One of them stalls. */
#include "workload.h"

NOINLINE static void relax_grid(bool stall) {
    sleep_ms(stall ? 500 : 1);
    KEEP_FRAME();
}

static void step(bool stall) {
#pragma omp parallel num_threads(2)
    relax_grid(stall);
}

int main(void) {
    run_frames((struct frame_loop){.frames = 20, .pause_ms = 20, .stall_every = 15}, step);
    return 0;
}
