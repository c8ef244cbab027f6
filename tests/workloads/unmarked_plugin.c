#include "workload.h"

NOINLINE void plugin_work(unsigned ms) {
    sleep_ms(ms);
    KEEP_FRAME();
}
