/* The ITT JIT API, through which programs name the code that they generate. */
#include "collector/itt/objects.h"
#include "collector/writer.h"
#include "common/clock.h"

enum jit_event {
    JIT_LOAD = 13,
    JIT_UPDATE = 15,
    JIT_LOAD_V2 = 21,
    JIT_LOAD_V3 = 22,
};

/* How the data of each of those events starts. */
struct jit_load {
    unsigned id;
    const char *name;
    const void *start;
    unsigned size;
};

/* Also while paused: the code may run later. */
static void publish(const struct jit_load *load) {
    uint64_t number = atomic_fetch_add(&writer_channel->jit_head, 1);
    struct channel_jit_method *method = &writer_channel->jit[number % CHANNEL_JIT_METHODS];
    atomic_store_explicit(&method->stamp, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    method->size = load->size;
    method->start = (uintptr_t)load->start;
    method->time_ns = monotonic_ns();
    memset(method->name, 0, sizeof method->name);
    memcpy(method->name, load->name, strnlen(load->name, sizeof method->name));
    atomic_store_explicit(&method->stamp, channel_stamp(number), memory_order_release);
}

ITT_EXPORT unsigned jit_initialize(void) __asm__("Initialize");
ITT_EXPORT unsigned jit_notify(unsigned event, const void *data) __asm__("NotifyEvent");

/* 1 says that profiling is on. */
unsigned jit_initialize(void) {
    return 1;
}

unsigned jit_notify(unsigned event, const void *data) {
    const struct jit_load *load = data;
    bool loads =
        event == JIT_LOAD || event == JIT_UPDATE || event == JIT_LOAD_V2 || event == JIT_LOAD_V3;
    if (loads && load && load->name && load->start && load->size && writer_open())
        publish(load);
    return 1;
}
