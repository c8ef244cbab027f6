#include "watch/status.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/quantity.h"
#include "watch/cycle.h"
#include "watch/probes.h"
#include "watch/upkeep.h"

static void clear_watch_status(gpointer pointer) {
    struct watch_status *status = pointer;
    g_ptr_array_unref(status->problems);
    g_array_unref(status->series);
}

void recorder_status_free(struct recorder_status *status) {
    if (!status)
        return;
    g_array_unref(status->watches);
    g_free(status);
}

#define ADD_PROBLEM(status, ...) g_ptr_array_add((status)->problems, g_strdup_printf(__VA_ARGS__))

/* Returns how many of the processes are collecting. */
static uint64_t describe_processes(const struct recorder *recorder, const struct watch *watch,
                                   struct watch_status *status) {
    uint64_t collecting = 0;
    uint64_t refused = 0;
    const struct process *unreadable = NULL;
    bool has_chosen = false;
    TABLE_FOREACH (const struct process, process, recorder->processes) {
        if (!(process->watches & watch->bit) || process->exited_ns)
            continue;
        struct marker_facts facts = process_marker_facts(process);
        status->processes++;
        status->threads += g_hash_table_size(process->threads);
        status->marker_processes += process->channels->len > 0;
        collecting += facts.state == CHANNEL_RESUMED ||
                      (facts.state == CHANNEL_UNSAID && !watch->awaits_resume);
        refused += facts.refused;
        unreadable = process->access_failure ? process : unreadable;
        TABLE_FOREACH (const struct thread, thread, process->threads) {
            status->focus_threads += thread->is_in_focus;
            has_chosen |= (thread->chosen_by & watch->bit) != 0;
        }
    }

    if (unreadable)
        ADD_PROBLEM(status,
                    "the mappings of process %u may not be read, so its stacks have no "
                    "names; run spiked as its user, or with CAP_SYS_PTRACE",
                    unreadable->pid);
    if (refused)
        ADD_PROBLEM(status,
                    "%" PRIu64 " markers did not fit the marker channel; use fewer names, "
                    "threads or nested spans",
                    refused);
    if (status->processes && watch->options->threads->len && !has_chosen)
        ADD_PROBLEM(status, "no thread matches --thread; `ps -L` lists their names");
    return collecting;
}

static void describe_running(const struct recorder *recorder, const struct watch *watch,
                             struct watch_status *status) {
    uint64_t collecting = describe_processes(recorder, watch, status);
    if (watch->is_paused || (!collecting && (status->processes || watch->awaits_resume)))
        status->state = WATCH_PAUSED;
    else
        status->state = status->processes ? WATCH_WATCHING : WATCH_WAITING;
    uint64_t start_ns = ring_history_start_ns(recorder->ring, watch->bit);
    if (start_ns && status->processes)
        status->history_ns = minus_or_zero(recorder->now_ns, MAX(start_ns, watch->started_ns));

    bool needs_markers =
        watch_has_trigger(watch, TRIGGER_FRAME) || watch_has_trigger(watch, TRIGGER_TASK);
    if (needs_markers && status->processes && !status->marker_processes)
        ADD_PROBLEM(status, "no process has loaded libspiked.so, so no frames or tasks are seen; "
                            "start it with INTEL_LIBITTNOTIFY64 set, link the library, or use "
                            "--trigger loop or function:SYMBOL");
    if (fetcher_refused_files(recorder->fetcher))
        ADD_PROBLEM(status,
                    "too many files are mapped to hold each open, so some stacks may lack "
                    "names; raise the daemon's limit of open files, or watch fewer programs");
    if (budget_is_exceeded(recorder->memory_bytes, upkeep_committed_bytes(recorder)))
        ADD_PROBLEM(status,
                    "the watched threads leave no room for history in %s; raise the memory "
                    "limit",
                    format_size(recorder->memory_bytes).text);
    probes_list_problems(watch, status->problems);
}

static struct watch_status describe_watch(const struct recorder *recorder,
                                          const struct watch *watch) {
    struct watch_status status = {
        .name = watch->name,
        .options = watch->options,
        .last_event_ns = watch->last_event_ns,
        .spikes = watch->spike_count,
        .suppressed = watch->suppressed_count,
        .lost_records = watch->lost_records,
        .last_spike = *watch->last_spike ? watch->last_spike : NULL,
        .problems = g_ptr_array_new_with_free_func(g_free),
        .series = g_array_new(FALSE, FALSE, sizeof(struct series_status)),
    };
    ARRAY_FOREACH (const struct series, series, series_list(watch->series)) {
        struct series_status entry = {series->trigger, series->name, &series->all,
                                      series->threshold_ns};
        g_array_append_val(status.series, entry);
    }
    if (!watch->is_retired)
        describe_running(recorder, watch, &status);
    if (watch->ended_ns)
        status.state = WATCH_ENDED;
    ARRAY_FOREACH (const char, problem, watch->last_problems)
        ADD_PROBLEM(&status, "%s", problem);
    if (watch->refusal)
        ADD_PROBLEM(&status, "%s", watch->refusal);
    return status;
}

static int compare_names(gconstpointer a, gconstpointer b) {
    return g_strcmp0(((const struct watch_status *)a)->name,
                     ((const struct watch_status *)b)->name);
}

struct recorder_status *recorder_status(struct recorder *recorder) {
    cycle_poll(recorder);
    struct recorder_status *status = g_new(struct recorder_status, 1);
    *status = (struct recorder_status){
        .capture_limits = "",
        .detail = recorder->budget.detail,
        .cpu_percent = recorder->budget.percent,
        .capture_cpu_ns = recorder->past_capture_cpu_ns + recorder->usage.cpu_ns,
        .lost_records =
            recorder->past_lost_records + recorder->usage.lost_records + recorder->lost_markers,
        .watches = g_array_new(FALSE, FALSE, sizeof(struct watch_status)),
    };
    if (recorder->capture) {
        status->capture = recorder->capture->name;
        status->capture_limits = recorder->capture->limits;
        status->kernel_bytes = upkeep_kernel_bytes(recorder);
        status->ring_bytes = ring_limit(recorder->ring);
        status->ring_used_bytes = ring_used(recorder->ring);
    }
    g_array_set_clear_func(status->watches, clear_watch_status);
    WATCH_FOREACH (watch, recorder, EVERY_WATCH) {
        struct watch_status entry = describe_watch(recorder, watch);
        g_array_append_val(status->watches, entry);
    }
    g_array_sort(status->watches, compare_names);
    return status;
}
