#include "service/metrics.h"

#include <stddef.h>

#include "common/clock.h"
#include "common/text.h"
#include "trigger/series.h"

#define LABEL_CHARACTERS_MAX 100
/* For each watch. Its series are in the order they appeared, so a name keeps its label. */
#define NAMES_MAX 32

static const double bucket_seconds[] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                        0.1,   0.25,   0.5,   1,    2.5,   10};

struct page {
    GString *text;
    const char *family;
};

static double seconds(uint64_t ns) {
    return (double)ns / (double)SECOND_NS;
}

static void begin(struct page *page, const char *family, const char *help) {
    const char *type = g_str_has_suffix(family, "_total") ? "counter" : "gauge";
    if (g_str_has_suffix(family, "_duration_seconds"))
        type = "histogram";
    page->family = family;
    g_string_append_printf(page->text, "# HELP %s %s\n# TYPE %s %s\n", family, help, family, type);
}

static G_GNUC_PRINTF(3, 4) void add(struct page *page, double value, const char *rest, ...) {
    va_list arguments;
    va_start(arguments, rest);
    g_string_append(page->text, page->family);
    g_string_append_vprintf(page->text, rest, arguments);
    g_string_append_printf(page->text, " %.15g\n", value);
    va_end(arguments);
}

static void add_single(struct page *page, const char *family, uint64_t value, const char *help) {
    begin(page, family, help);
    add(page, (double)value, "%s", "");
}

/* Watch names need none of this. */
static char *label_value(const char *text) {
    g_autofree char *printable = text_printable(text);
    if (g_utf8_strlen(printable, -1) > LABEL_CHARACTERS_MAX)
        *g_utf8_offset_to_pointer(printable, LABEL_CHARACTERS_MAX) = '\0';
    GString *value = g_string_new(printable);
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\"", "\\\"", 0);
    return g_string_free(value, FALSE);
}

static const struct watch_status *watch_at(const struct status *status, guint index) {
    const GArray *watches = status->recorder->watches;
    return index < watches->len ? &g_array_index(watches, struct watch_status, index) : NULL;
}

static void add_histogram(struct page *page, const char *labels, const struct histogram *spans) {
    for (size_t i = 0; i < G_N_ELEMENTS(bucket_seconds); i++) {
        uint64_t count = histogram_count_up_to(spans, (uint64_t)(bucket_seconds[i] * SECOND_NS));
        add(page, (double)count, "_bucket{%s,le=\"%g\"}", labels, bucket_seconds[i]);
    }
    add(page, (double)spans->count, "_bucket{%s,le=\"+Inf\"}", labels);
    add(page, seconds(spans->sum_ns), "_sum{%s}", labels);
    add(page, (double)spans->count, "_count{%s}", labels);
}

/* Two names can make the same label, and Prometheus refuses a series that comes twice. */
static void add_histograms(struct page *page, const struct watch_status *watch) {
    g_autoptr(GHashTable) merged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < watch->series->len; i++) {
        const struct series_status *series = &g_array_index(watch->series, struct series_status, i);
        g_autofree char *name = label_value(i < NAMES_MAX ? series->name : SERIES_OVERFLOW_NAME);
        g_autofree char *labels =
            g_strdup_printf("watch=\"%s\",trigger=\"%s\",name=\"%s\"", watch->name,
                            trigger_kind_name(series->trigger), name);
        if (!g_hash_table_contains(merged, labels))
            g_hash_table_insert(merged, g_strdup(labels), g_new0(struct histogram, 1));
        histogram_merge(g_hash_table_lookup(merged, labels), series->durations);
    }
    GHashTableIter iterator;
    void *labels = NULL;
    void *spans = NULL;
    g_hash_table_iter_init(&iterator, merged);
    while (g_hash_table_iter_next(&iterator, &labels, &spans))
        add_histogram(page, labels, spans);
}

static void add_spikes(struct page *page, const struct status *status, const struct tally *tally) {
    begin(page, "spiked_frame_duration_seconds", "Frames, tasks, calls and loop turns.");
    for (guint i = 0; watch_at(status, i); i++)
        add_histograms(page, watch_at(status, i));

    /* Every cause is there from the start, or increase() would miss its first spike. */
    begin(page, "spiked_spikes_total", "Spikes that were explained, by cause.");
    for (guint i = 0; watch_at(status, i); i++) {
        const char *watch = watch_at(status, i)->name;
        for (size_t cause = 0; tally_causes[cause]; cause++)
            add(page, (double)tally_count(tally, watch, cause), "{watch=\"%s\",cause=\"%s\"}",
                watch, tally_causes[cause]);
    }
}

static void add_watch_numbers(struct page *page, const struct status *status) {
    static const struct {
        const char *family;
        size_t offset;
        const char *help;
    } numbers[] = {
        {"spiked_spikes_seen_total", offsetof(struct watch_status, spikes),
         "Spikes, whether stored or not."},
        {"spiked_spikes_suppressed_total", offsetof(struct watch_status, suppressed),
         "Spikes that were not stored, because they came too fast."},
        {"spiked_watch_lost_records_total", offsetof(struct watch_status, lost_records),
         "Records of this watch that were dropped."},
        {"spiked_watch_processes", offsetof(struct watch_status, processes), "Processes watched."},
        {"spiked_watch_threads", offsetof(struct watch_status, threads), "Threads watched."},
    };
    for (size_t n = 0; n < G_N_ELEMENTS(numbers); n++) {
        begin(page, numbers[n].family, numbers[n].help);
        for (guint i = 0; watch_at(status, i); i++)
            add(page, (double)G_STRUCT_MEMBER(uint64_t, watch_at(status, i), numbers[n].offset),
                "{watch=\"%s\"}", watch_at(status, i)->name);
    }
}

static void add_watch_health(struct page *page, const struct status *status) {
    begin(page, "spiked_watch_state", "1 for the state that a watch is in.");
    for (guint i = 0; watch_at(status, i); i++)
        add(page, 1, "{watch=\"%s\",state=\"%s\"}", watch_at(status, i)->name,
            watch_state_name(watch_at(status, i)->state));
    add_single(page, "spiked_watches_failed", status->failures->len,
               "Configured watches that could not be started.");
    begin(page, "spiked_watch_problems", "Problems that spikectl status lists.");
    for (guint i = 0; watch_at(status, i); i++)
        add(page, watch_at(status, i)->problems->len, "{watch=\"%s\"}", watch_at(status, i)->name);
    begin(page, "spiked_watch_history_seconds", "How far back the ring reaches.");
    for (guint i = 0; watch_at(status, i); i++)
        add(page, seconds(watch_at(status, i)->history_ns), "{watch=\"%s\"}",
            watch_at(status, i)->name);
}

static void add_cost(struct page *page, const struct status *status) {
    const struct recorder_status *recorder = status->recorder;
    begin(page, "spiked_cpu_seconds_total", "CPU time of the daemon, its probes and its children.");
    add(page, seconds(status->usage.cpu_ns), "{part=\"daemon\"}");
    add(page, seconds(recorder->capture_cpu_ns), "{part=\"kernel\"}");
    add(page, seconds(status->usage.children_cpu_ns), "{part=\"children\"}");
    begin(page, "spiked_memory_bytes", "Resident memory of the daemon, and its kernel buffers.");
    add(page, (double)status->usage.resident_bytes, "{part=\"daemon\"}");
    add(page, (double)recorder->kernel_bytes, "{part=\"kernel\"}");
    add_single(page, "spiked_memory_limit_bytes", status->limits.memory_bytes, "MemoryMax.");
    add_single(page, "spiked_detail_reduction", recorder->detail,
               "0 at full detail; 1 or 2 while the CPU budget lowers it.");
    add_single(page, "spiked_lost_records_total", recorder->lost_records, "Records dropped.");
}

static void add_store(struct page *page, const struct store_status *store) {
    add_single(page, "spiked_store_snapshots", store->stored, "Snapshots in the store.");
    add_single(page, "spiked_store_bytes", store->bytes, "Size of the store.");
    add_single(page, "spiked_store_pending_snapshots", store->pending,
               "Snapshots that wait to be written or finalized.");
    add_single(page, "spiked_store_failures_total", store->failed,
               "Snapshots that could not be written or finalized.");
}

char *metrics_page(const struct status *status, const struct tally *tally) {
    struct page page = {.text = g_string_new(NULL)};
    const char *capture = status->recorder->capture;
    begin(&page, "spiked_info", "The version, and the capture source in use.");
    add(&page, 1, "{version=\"" SPIKED_VERSION "\",capture=\"%s\"}", capture ? capture : "");
    add_spikes(&page, status, tally);
    add_watch_numbers(&page, status);
    add_watch_health(&page, status);
    add_cost(&page, status);
    add_store(&page, &status->store);
    add_single(&page, "spiked_hook_failures_total", status->hook_failures,
               "Runs of OnSpike that failed or were skipped.");
    add_single(&page, "spiked_config_reload_failed", status->config_error != NULL,
               "1 if the last reload was refused.");
    return g_string_free(page.text, FALSE);
}
