/* A stall below a name that would take megabytes to spell out, a malformed one and one of Rust's.
 */
#include "spiked.h"
#include "workload.h"

template <typename First, typename Second> struct Pair {};

template <int Levels> struct Doubled {
    using type = Pair<typename Doubled<Levels - 1>::type, typename Doubled<Levels - 1>::type>;
};

template <> struct Doubled<0> { using type = int; };

namespace {
struct Clock {
    __attribute__((always_inline)) static void rest() {
        sleep_ms(300);
    }
};
} // namespace

void malformed() __asm__("_ZN99broken");
void from_rust() __asm__("_ZN6engine5mixer6render17h0123456789abcdefE");

NOINLINE void malformed() {
    Clock::rest();
    KEEP_FRAME();
}

NOINLINE void from_rust() {
    malformed();
    KEEP_FRAME();
}

template <typename Content> struct Box {
    NOINLINE static void run() {
        from_rust();
        KEEP_FRAME();
    }
};

int main() {
    spiked::Frame frame("templates");
    Box<Doubled<13>::type>::run();
    return 0;
}
