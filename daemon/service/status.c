#include "service/status.h"

#include "common/clock.h"

void status_free(struct status *status) {
    if (!status)
        return;
    recorder_status_free(status->recorder);
    g_array_unref(status->failures);
    g_free(status);
}

const char *watch_state_name(enum watch_state state) {
    static const char *const names[] = {[WATCH_WAITING] = "waiting",
                                        [WATCH_WATCHING] = "watching",
                                        [WATCH_PAUSED] = "paused",
                                        [WATCH_ENDED] = "ended"};
    return names[state];
}

const char *detail_name(enum detail detail) {
    static const char *const names[] = {
        [DETAIL_FULL] = "full", [DETAIL_REDUCED] = "reduced", [DETAIL_MINIMAL] = "minimal"};
    return names[detail];
}

static void set_texts(json_object *object, const char *key, const GPtrArray *texts) {
    json_object *array = json_set_array(object, key);
    for (guint i = 0; texts && i < texts->len; i++)
        json_object_array_add(array, json_text(texts->pdata[i]));
}

static void add_series(json_object *array, const struct series_status *series) {
    json_object *json = json_append_object(array);
    json_set_text(json, "trigger", trigger_kind_name(series->trigger));
    json_set_text(json, "name", series->name);
    json_set_number(json, "count", series->durations->count);
    json_set_number(json, "p50_ns", histogram_percentile(series->durations, 50));
    json_set_number(json, "p99_ns", histogram_percentile(series->durations, 99));
    json_set_number(json, "worst_ns", series->durations->worst_ns);
    json_set_number(json, "threshold_ns", series->threshold_ns);
}

static void add_watch(json_object *array, const struct watch_status *watch, const char *state,
                      uint64_t now_ns) {
    json_object *json = json_append_object(array);
    json_set_text(json, "name", watch->name);
    json_set_text(json, "state", state);
    set_texts(json, "options", watch->options->given);
    json_set_number(json, "processes", watch->processes);
    json_set_number(json, "threads", watch->threads);
    json_set_number(json, "focus_threads", watch->focus_threads);
    json_set_number(json, "marker_processes", watch->marker_processes);
    json_set_number(json, "history_ns", watch->history_ns);
    uint64_t ago_ns = MAX(minus_or_zero(now_ns, watch->last_event_ns), 1);
    json_set_known_number(json, "last_event_ago_ns", watch->last_event_ns ? ago_ns : 0);
    json_set_number(json, "spikes", watch->spikes);
    json_set_number(json, "suppressed", watch->suppressed);
    json_set_number(json, "lost_records", watch->lost_records);
    json_set_text(json, "last_spike", watch->last_spike);
    set_texts(json, "problems", watch->problems);
    json_object *series = json_set_array(json, "series");
    for (guint i = 0; watch->series && i < watch->series->len; i++)
        add_series(series, &g_array_index(watch->series, struct series_status, i));
}

static void add_watches(json_object *array, const struct status *status) {
    const GArray *watches = status->recorder->watches;
    for (guint i = 0; i < watches->len; i++) {
        const struct watch_status *watch = &g_array_index(watches, struct watch_status, i);
        add_watch(array, watch, watch_state_name(watch->state), status->now_ns);
    }
    for (guint i = 0; i < status->failures->len; i++) {
        const struct failed_watch *failed =
            &g_array_index(status->failures, struct failed_watch, i);
        g_autoptr(GPtrArray) problems = g_ptr_array_new();
        g_ptr_array_add(problems, (char *)failed->reason);
        struct watch_status watch = {
            .name = failed->name, .options = failed->options, .problems = problems};
        add_watch(array, &watch, "failed", status->now_ns);
    }
}

static void set_memory(json_object *json, const struct status *status) {
    json_set_number(json, "limit_bytes", status->limits.memory_bytes);
    json_set_number(json, "resident_bytes", status->usage.resident_bytes);
    json_set_number(json, "heap_bytes", status->usage.heap_bytes);
    json_set_number(json, "kernel_bytes", status->recorder->kernel_bytes);
    json_set_number(json, "ring_bytes", status->recorder->ring_bytes);
    json_set_number(json, "ring_used_bytes", status->recorder->ring_used_bytes);
}

static void set_snapshots(json_object *json, const struct store_status *store) {
    json_set_number(json, "stored", store->stored);
    json_set_number(json, "bytes", store->bytes);
    json_set_number(json, "pending", store->pending);
    json_set_number(json, "failed", store->failed);
    json_set_text(json, "last_error", store->last_error);
}

json_object *status_to_json(const struct status *status) {
    const struct recorder_status *recorder = status->recorder;
    g_autofree char *percent = g_strdup_printf("%.2f", recorder->cpu_percent);
    json_object *json = json_object_new_object();
    json_set_text(json, "version", SPIKED_VERSION);
    json_set_number(json, "pid", (uint64_t)getpid());
    json_set_number(json, "uptime_ns", status->uptime_ns);
    json_set_text(json, "store", status->store.path);
    json_set_text(json, "config_error", status->config_error);
    json_set_text(json, "capture", recorder->capture);
    json_set_text(json, "capture_limits", recorder->capture_limits);
    json_set_number(json, "cpu_ns", status->usage.cpu_ns + recorder->capture_cpu_ns);
    json_object_object_add(json, "cpu_percent",
                           json_object_new_double_s(recorder->cpu_percent, percent));
    json_set_number(json, "cpu_budget_percent", status->limits.cpu_budget_percent);
    json_set_text(json, "detail", detail_name(recorder->detail));
    set_memory(json_set_object(json, "memory"), status);
    json_set_number(json, "lost_records", recorder->lost_records);
    set_snapshots(json_set_object(json, "snapshots"), &status->store);
    add_watches(json_set_array(json, "watches"), status);
    return json;
}
