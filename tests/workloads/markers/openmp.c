/* Three parallel regions, and no marker of its own. */
#include "workload.h"

int main(void) {
    for (int i = 0; i < 3; i++) {
#pragma omp parallel num_threads(2)
        sleep_ms(5);
    }
    say("done");
    await_line();
}
