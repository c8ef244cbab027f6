/* ITT's counters. One is known by its name and its domain's; each change becomes a note. */
#include "collector/itt/objects.h"
#include "collector/writer.h"

#define COUNTERS_MAX 1024

/* What a static part hands out before it has loaded the collector. */
struct early_counter {
    const char *text;
    const void *wide_text;
    const char *domain;
    const void *wide_domain;
    enum itt_type type;
};

struct counter {
    _Atomic uint32_t key; /* made of both names; 0 while this is free */
    _Atomic enum itt_type type;
    _Atomic uint64_t value; /* the bits of a struct number */
};

static struct counter counters[COUNTERS_MAX];
/* Handed out once the table is full. Its changes are dropped. */
static struct counter refused;

static struct counter *counter_of(const struct name *name, const struct name *domain) {
    uint32_t key = (uint32_t)(name_index(domain) * NAMES_MAX + name_index(name) + 1);
    uint32_t first = key * 2654435761U >> 16;
    for (uint32_t i = 0; i < COUNTERS_MAX; i++) {
        struct counter *counter = &counters[(first + i) % COUNTERS_MAX];
        uint32_t found = atomic_load(&counter->key);
        if ((!found && atomic_compare_exchange_strong(&counter->key, &found, key)) || found == key)
            return counter;
    }
    return &refused;
}

static struct counter *with_type(struct counter *counter, enum itt_type type) {
    atomic_store_explicit(&counter->type, type, memory_order_relaxed);
    return counter;
}

static struct counter *create_typed(const char *text, const char *domain, enum itt_type type) {
    return with_type(counter_of(name_of(text), name_of(domain)), type);
}

static struct counter *create(const char *text, const char *domain) {
    return create_typed(text, domain, ITT_U64);
}

static struct counter *create_in(struct itt_domain *domain, const char *text, enum itt_type type) {
    return with_type(counter_of(name_of(text), itt_domain_name(domain)), type);
}

/* NULL if there is nothing to count. */
static struct counter *resolve(void *handle) {
    struct counter *counter = handle;
    if (counter && counter != &refused &&
        (uintptr_t)handle - (uintptr_t)counters >= sizeof counters) {
        const struct early_counter *early = handle;
        counter = create_typed(early->text, early->domain, early->type);
    }
    if (counter != &refused)
        return counter;
    writer_refuse();
    return NULL;
}

static void report(const struct counter *counter, struct number value) {
    note_number(CHANNEL_COUNTER, &names[(atomic_load(&counter->key) - 1) % NAMES_MAX], value);
}

static void set_value(void *handle, const void *value) {
    struct counter *counter = resolve(handle);
    if (!counter || !value)
        return;
    struct number number = itt_number_at(atomic_load(&counter->type), value, 0);
    atomic_store_explicit(&counter->value, number.unsigned_value, memory_order_relaxed);
    report(counter, number);
}

static void set_value_at(void *handle, void *clock UNUSED, uint64_t reading UNUSED,
                         const void *value) {
    set_value(handle, value);
}

/* `amount` is negative in two's complement for a decrease. */
static void increase(void *handle, uint64_t amount) {
    static const uint64_t zero;
    struct counter *counter = resolve(handle);
    if (!counter)
        return;
    struct number sum = itt_number_at(atomic_load(&counter->type), &zero, 0);
    uint64_t before = atomic_load(&counter->value);
    do {
        sum.unsigned_value = before;
        if (sum.type == CHANNEL_REAL)
            sum.real_value += (double)(int64_t)amount;
        else
            sum.unsigned_value += amount;
    } while (!atomic_compare_exchange_weak(&counter->value, &before, sum.unsigned_value));
    report(counter, sum);
}

static void decrease(void *handle, uint64_t amount) {
    increase(handle, -amount);
}

static void increment(void *handle) {
    increase(handle, 1);
}

static void decrement(void *handle) {
    decrease(handle, 1);
}

static void increase_named(struct itt_domain *domain, struct itt_label *label, uint64_t amount) {
    increase(counter_of(itt_name(label), itt_domain_name(domain)), amount);
}

static void decrease_named(struct itt_domain *domain, struct itt_label *label, uint64_t amount) {
    increase_named(domain, label, -amount);
}

static void increment_named(struct itt_domain *domain, struct itt_label *label) {
    increase_named(domain, label, 1);
}

static void decrement_named(struct itt_domain *domain, struct itt_label *label) {
    decrease_named(domain, label, 1);
}

static void destroy(void *handle) {
    struct counter *counter = resolve(handle);
    if (counter)
        atomic_store(&counter->value, 0);
}

const struct itt_function itt_counter_functions[] = {
    ITT_FUNCTION("counter_create", create),
    ITT_FUNCTION("counter_create_typed", create_typed),
    ITT_FUNCTION("counter_create_v3", create_in),
    ITT_FUNCTION("counter_destroy", destroy),
    ITT_FUNCTION("counter_set_value", set_value),
    ITT_FUNCTION("counter_set_value_v3", set_value),
    ITT_FUNCTION("counter_set_value_ex", set_value_at),
    ITT_FUNCTION("counter_inc", increment),
    ITT_FUNCTION("counter_dec", decrement),
    ITT_FUNCTION("counter_inc_delta", increase),
    ITT_FUNCTION("counter_dec_delta", decrease),
    ITT_FUNCTION("counter_inc_v3", increment_named),
    ITT_FUNCTION("counter_dec_v3", decrement_named),
    ITT_FUNCTION("counter_inc_delta_v3", increase_named),
    ITT_FUNCTION("counter_dec_delta_v3", decrease_named),
    {0},
};
