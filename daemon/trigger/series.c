#include "trigger/series.h"

#include <string.h>

#include "common/clock.h"
#include "common/foreach.h"

#define WARM_UP_SPANS 20
#define WARM_UP_FLOOR_NS (100 * MILLISECOND_NS)
#define TYPICAL_SPANS_MIN 3
/* From here on the 99th percentile is more than one or two outliers. */
#define TAIL_SPANS 1000
#define MEMORY_SPANS 8192

struct series_table {
    const struct watch_options *options;
    GPtrArray *list;
    GHashTable *by_name[TRIGGER_KINDS];
};

static void free_series(gpointer pointer) {
    struct series *series = pointer;
    g_free(series->name);
    g_free(series);
}

struct series_table *series_table_new(const struct watch_options *options) {
    struct series_table *table = g_new0(struct series_table, 1);
    table->options = options;
    table->list = g_ptr_array_new_with_free_func(free_series);
    for (size_t i = 0; i < TRIGGER_KINDS; i++)
        table->by_name[i] = g_hash_table_new(g_str_hash, g_str_equal);
    return table;
}

void series_table_free(struct series_table *table) {
    if (!table)
        return;
    for (size_t i = 0; i < TRIGGER_KINDS; i++)
        g_hash_table_unref(table->by_name[i]);
    g_ptr_array_unref(table->list);
    g_free(table);
}

/* Loop turns and scheduler episodes are of every size, and mostly tiny. */
static bool is_mixed(enum trigger_kind trigger) {
    return trigger >= TRIGGER_LOOP;
}

/* With nothing to compare it to, only a span that would count as a hang is a spike. */
static uint64_t first_threshold_ns(const struct watch_options *options, enum trigger_kind trigger) {
    if (options->threshold_ns != THRESHOLD_AUTO)
        return options->threshold_ns;
    return is_mixed(trigger) ? WARM_UP_FLOOR_NS : MAX(options->hang_after_ns, WARM_UP_FLOOR_NS);
}

static uint64_t learned_threshold_ns(const struct series *series) {
    const struct histogram *recent = &series->recent;
    uint64_t median_ns = histogram_percentile(recent, 50);
    if (recent->count < WARM_UP_SPANS)
        return MAX(WARM_UP_FLOOR_NS, 8 * median_ns);
    uint64_t floor_ns = (is_mixed(series->trigger) ? 50 : 20) * MILLISECOND_NS;
    uint64_t tail_ns = histogram_percentile(recent, recent->count < TAIL_SPANS ? 90 : 99);
    /* Spikes that are frequent enough to be the tail must not hide themselves. */
    tail_ns = MIN(tail_ns, MAX(floor_ns, 4 * median_ns));
    return MAX(floor_ns, MAX(4 * median_ns, 2 * tail_ns));
}

struct series *series_find(struct series_table *table, enum trigger_kind trigger,
                           const char *name) {
    struct series *series = g_hash_table_lookup(table->by_name[trigger], name);
    if (!series && table->list->len >= SERIES_MAX) {
        name = SERIES_OVERFLOW_NAME;
        series = g_hash_table_lookup(table->by_name[trigger], name);
    }
    if (series)
        return series;

    series = g_new0(struct series, 1);
    series->trigger = trigger;
    series->name = g_strdup(name);
    series->threshold_ns = first_threshold_ns(table->options, trigger);
    g_ptr_array_add(table->list, series);
    g_hash_table_insert(table->by_name[trigger], series->name, series);
    return series;
}

const GPtrArray *series_list(const struct series_table *table) {
    return table->list;
}

uint64_t series_lowest_threshold(const struct series_table *table, enum trigger_kind trigger) {
    uint64_t lowest_ns = first_threshold_ns(table->options, trigger);
    ARRAY_FOREACH (const struct series, series, table->list)
        if (series->trigger == trigger)
            lowest_ns = MIN(lowest_ns, series->threshold_ns);
    return lowest_ns;
}

void series_count(struct series *series, uint64_t duration_ns) {
    histogram_add(&series->all, duration_ns);
    histogram_add(&series->recent, duration_ns);
}

void series_count_many(struct series *series, const struct histogram *durations) {
    histogram_merge(&series->all, durations);
    histogram_merge(&series->recent, durations);
}

void series_learn(const struct series_table *table, struct series *series) {
    if (series->recent.count <= series->learned_count + series->learned_count / 64)
        return;
    if (table->options->threshold_ns == THRESHOLD_AUTO)
        series->threshold_ns = learned_threshold_ns(series);
    if (series->recent.count > MEMORY_SPANS)
        histogram_halve(&series->recent);
    series->learned_count = series->recent.count;
}

uint64_t series_typical_ns(const struct series *series) {
    return series->recent.count < TYPICAL_SPANS_MIN ? 0 : histogram_percentile(&series->recent, 50);
}
