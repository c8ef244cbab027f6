#include "client/status_text.h"

#include <inttypes.h>

#include "client/health.h"
#include "common/quantity.h"
#include "common/text.h"

#define DURATION(object, key) (format_duration(json_get_number(object, key)).text)
#define SIZE(object, key) (format_size(json_get_number(object, key)).text)

/* One labelled line. Its arguments may come from a watched program. */
G_GNUC_PRINTF(3, 4) static void row(FILE *out, const char *label, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(text);
    fprintf(out, "  %-11s %s\n", label, printable);
}

static const char *text_of(json_object *object, const char *key) {
    const char *text = json_get_text(object, key);
    return text ? text : "";
}

static void print_cost(FILE *out, json_object *status) {
    json_object *memory = json_get(status, "memory", json_type_object);
    double percent = json_object_get_double(json_object_object_get(status, "cpu_percent"));
    uint64_t budget = json_get_number(status, "cpu_budget_percent");
    if (budget)
        row(out, "cpu", "%.1f%% of one core, budget %" PRIu64 "%%", percent, budget);
    else
        row(out, "cpu", "%.1f%% of one core", percent);
    if (!g_str_equal(text_of(status, "detail"), "full"))
        row(out, "PROBLEM", "detail is %s, to stay within the CPU budget",
            text_of(status, "detail"));
    row(out, "memory", "%s resident and %s in the kernel, limit %s", SIZE(memory, "resident_bytes"),
        SIZE(memory, "kernel_bytes"), SIZE(memory, "limit_bytes"));
    if (json_get_text(status, "capture"))
        row(out, "ring", "%s of %s used, %" PRIu64 " records lost", SIZE(memory, "ring_used_bytes"),
            SIZE(memory, "ring_bytes"), json_get_number(status, "lost_records"));
}

static void print_daemon(FILE *out, json_object *status) {
    g_autofree char *version = text_printable(text_of(status, "version"));
    fprintf(out, "spiked %s, pid %" PRIu64 ", up %s\n", version, json_get_number(status, "pid"),
            DURATION(status, "uptime_ns"));
    const char *capture = json_get_text(status, "capture");
    row(out, "capture", "%s", capture ? capture : "off");
    if (*text_of(status, "capture_limits"))
        row(out, "limits", "%s", text_of(status, "capture_limits"));
    if (json_get_text(status, "config_error"))
        row(out, "PROBLEM", "the last reload was refused: %s", text_of(status, "config_error"));
    print_cost(out, status);

    json_object *snapshots = json_get(status, "snapshots", json_type_object);
    row(out, "snapshots", "%" PRIu64 " (%s) in %s, %" PRIu64 " pending",
        json_get_number(snapshots, "stored"), SIZE(snapshots, "bytes"), text_of(status, "store"),
        json_get_number(snapshots, "pending"));
    if (json_get_number(snapshots, "failed"))
        row(out, "PROBLEM", "%" PRIu64 " snapshots failed; the last: %s",
            json_get_number(snapshots, "failed"), text_of(snapshots, "last_error"));
}

static void print_options(FILE *out, json_object *options) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < json_length(options); i++)
        g_string_append_printf(line, i ? " %s" : "%s",
                               json_object_get_string(json_object_array_get_idx(options, i)));
    row(out, "options", "%s", line->str);
}

static void print_series(FILE *out, json_object *all) {
    if (json_length(all) > 0)
        fprintf(out, "\n  %10s %8s %8s %8s %9s  %s\n", "COUNT", "P50", "P99", "WORST", "THRESHOLD",
                "NAME");
    for (size_t i = 0; i < json_length(all); i++) {
        json_object *series = json_object_array_get_idx(all, i);
        g_autofree char *what =
            g_strjoin(" ", text_of(series, "trigger"), text_of(series, "name"), NULL);
        g_autofree char *name = text_printable(what);
        fprintf(
            out, "  %10" PRIu64 " %8s %8s %8s %9s  %s\n", json_get_number(series, "count"),
            DURATION(series, "p50_ns"), DURATION(series, "p99_ns"), DURATION(series, "worst_ns"),
            json_get_number(series, "threshold_ns") ? DURATION(series, "threshold_ns") : "-", name);
    }
}

static void print_evidence(FILE *out, json_object *watch) {
    row(out, "processes", "%" PRIu64 ", with markers %" PRIu64, json_get_number(watch, "processes"),
        json_get_number(watch, "marker_processes"));
    row(out, "threads", "%" PRIu64 ", in focus %" PRIu64, json_get_number(watch, "threads"),
        json_get_number(watch, "focus_threads"));
    if (json_get(watch, "last_event_ago_ns", json_type_int))
        row(out, "last event", "%s ago", DURATION(watch, "last_event_ago_ns"));
    else
        row(out, "last event", "never");
    row(out, "history", "%s held, %" PRIu64 " records lost", DURATION(watch, "history_ns"),
        json_get_number(watch, "lost_records"));

    const char *last = json_get_text(watch, "last_spike");
    row(out, "spikes", "%" PRIu64 ", suppressed %" PRIu64 "%s%s", json_get_number(watch, "spikes"),
        json_get_number(watch, "suppressed"), last ? "; the last is " : "", last ? last : "");
}

static void print_watch(FILE *out, json_object *watch) {
    g_autofree char *title = g_strjoin(": ", text_of(watch, "name"), text_of(watch, "state"), NULL);
    g_autofree char *printable = text_printable(title);
    fprintf(out, "\n%s\n", printable);

    const char *blindness = health_blindness(watch);
    if (blindness)
        row(out, "BLIND", "%s", blindness);
    json_object *problems = json_get(watch, "problems", json_type_array);
    for (size_t i = 0; i < json_length(problems); i++)
        row(out, "PROBLEM", "%s", json_object_get_string(json_object_array_get_idx(problems, i)));

    print_options(out, json_get(watch, "options", json_type_array));
    print_evidence(out, watch);
    print_series(out, json_get(watch, "series", json_type_array));
}

void status_print(FILE *out, json_object *status) {
    print_daemon(out, status);
    json_object *watches = json_get(status, "watches", json_type_array);
    if (json_length(watches) == 0)
        fputs("\nNothing is watched. Add a watch with `spikectl watch NAME --pid PID`.\n", out);
    for (size_t i = 0; i < json_length(watches); i++)
        print_watch(out, json_object_array_get_idx(watches, i));
}
