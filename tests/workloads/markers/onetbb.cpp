// A parallel loop, and no marker of its own.
#include <tbb/parallel_for.h>

#include "workload.h"

int main() {
    tbb::parallel_for(0, 16, [](int) { sleep_ms(5); });
    say("done");
    await_line();
}
