/* One slow frame of parallel work, in which a worker stalls while the starting thread waits. Built
 * with -fopenmp it uses OpenMP, otherwise oneTBB. */
#include <atomic>
#include <unistd.h>
#ifndef _OPENMP
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#endif

#include "spiked.h"
#include "workload.h"

static std::atomic<bool> worker_arrived;

NOINLINE static void stall_in_worker() {
    spiked::Frame frame("piece");
    sleep_ms(300);
    KEEP_FRAME();
}

NOINLINE static void piece_of_work() {
    if (gettid() != getpid() && !worker_arrived.exchange(true))
        stall_in_worker();
    while (!worker_arrived)
        sleep_ms(1);
    KEEP_FRAME();
}

NOINLINE static void start_parallel_work() {
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
    piece_of_work();
#else
    tbb::global_control threads(tbb::global_control::max_allowed_parallelism, 2);
    tbb::task_arena(2).execute([] { tbb::parallel_for(0, 2, [](int) { piece_of_work(); }); });
#endif
    KEEP_FRAME();
}

int main() {
    start_parallel_work();
    return 0;
}
