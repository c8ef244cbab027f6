/* Functions and USDT probes to look for. Each function prints nothing; only its place matters. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier) */
#include <sys/sdt.h>

#include "workload.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
extern "C" {
__attribute__((section(".probes"))) unsigned short shop_query__start_semaphore;
__attribute__((section(".probes"))) unsigned short shop_query__done_semaphore;
}
/* NOLINTEND(bugprone-reserved-identifier) */

struct Cache {
    static int get(int key);
    static int get(const char *key);
};

__attribute__((cold)) NOINLINE static void complain() {
    say("negative");
}

NOINLINE int Cache::get(int key) {
    if (key < 0) {
        complain();
        abort();
    }
    return key + 1;
}

NOINLINE int Cache::get(const char *key) {
    return key[0];
}

template <typename Number> NOINLINE Number twice(Number value) {
    return value + value;
}

NOINLINE static int hidden_helper(int value) {
    return value * 3;
}

extern "C" NOINLINE int run_query(int value) {
    DTRACE_PROBE(shop, query__start);
    int result = Cache::get(value) + Cache::get("key") + twice(value) + hidden_helper(value);
    DTRACE_PROBE(shop, query__done);
    return result;
}

int main(int argc, char **) {
    return run_query(argc) == 0;
}
