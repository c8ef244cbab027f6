/* Usage: large FRAMES
 * Each frame computes for a second, in twenty of the program's units. */
#include "spiked.h"
#include "workload.h"

#define UNITS_IN_USE 20

using Unit = size_t (*)(unsigned);
extern Unit first_unit[] __asm__("__start_units");
extern Unit end_of_units[] __asm__("__stop_units");

int main(int argc, char **argv) {
    size_t units = static_cast<size_t>(end_of_units - first_unit);
    say("ready");
    await_line();
    for (unsigned frames = number_argument(argc, argv, 1, 1); frames > 0; frames--) {
        {
            spiked::Frame frame("large");
            uint64_t end_ns = now_ns() + 1000000000;
            for (unsigned turn = 0; now_ns() < end_ns; turn++)
                first_unit[turn % UNITS_IN_USE * units / UNITS_IN_USE](turn);
        }
        sleep_ms(1500);
    }
    return 0;
}
