#include "watch/counters.h"

static const volatile struct duration_counts *counts_of(struct recorder *recorder, unsigned index) {
    return recorder->capture->operations->counts(recorder->capture, (uint8_t)index);
}

/* Counter 0 stands for none. */
uint8_t counters_find(struct recorder *recorder, uint64_t watches, enum trigger_kind trigger,
                      const char *name) {
    unsigned unused = 0;
    for (unsigned i = COUNTERS_MAX - 1; i > 0; i--) {
        const struct counter *counter = recorder->counters[i];
        if (!counter)
            unused = i;
        else if (counter->watches == watches && counter->trigger == trigger &&
                 g_str_equal(counter->name, name))
            return (uint8_t)i;
    }
    if (!unused)
        return 0;

    struct counter *counter = g_new(struct counter, 1);
    recorder->capture->operations->reset_worst(recorder->capture, (uint8_t)unused);
    *counter = (struct counter){watches, trigger, g_strdup(name), *counts_of(recorder, unused)};
    recorder->counters[unused] = counter;
    WATCH_FOREACH (watch, recorder, watches)
        series_find(watch->series, trigger, name);
    return (uint8_t)unused;
}

void counters_release(struct recorder *recorder, uint64_t watch_bit) {
    for (unsigned i = 1; i < COUNTERS_MAX; i++) {
        struct counter *counter = recorder->counters[i];
        if (!counter)
            continue;
        counter->watches &= ~watch_bit;
        if (counter->watches)
            continue;
        g_free(counter->name);
        g_clear_pointer(&recorder->counters[i], g_free);
    }
}

static void collect(struct recorder *recorder, struct counter *counter,
                    const volatile struct duration_counts *counts) {
    uint64_t sum_ns = counts->sum_ns;
    struct histogram news = {.sum_ns = sum_ns - counter->seen.sum_ns, .worst_ns = counts->worst_ns};
    counter->seen.sum_ns = sum_ns;
    for (unsigned i = 0; i < DURATION_BUCKETS; i++) {
        uint32_t total = counts->buckets[i];
        news.buckets[i] = (uint32_t)(total - counter->seen.buckets[i]);
        news.count += news.buckets[i];
        counter->seen.buckets[i] = total;
    }
    WATCH_FOREACH (watch, recorder, counter->watches) {
        if (watch->is_paused || watch->ended_ns)
            continue;
        series_count_many(series_find(watch->series, counter->trigger, counter->name), &news);
        watch->last_event_ns = recorder->now_ns;
    }
}

void counters_collect(struct recorder *recorder) {
    for (unsigned i = 1; i < COUNTERS_MAX; i++) {
        struct counter *counter = recorder->counters[i];
        if (counter && counts_of(recorder, i)->sum_ns != counter->seen.sum_ns)
            collect(recorder, counter, counts_of(recorder, i));
    }
}
