#include "watch/cycle.h"

#include "common/clock.h"
#include "common/error.h"
#include "process/selector.h"
#include "watch/counters.h"
#include "watch/cutter.h"
#include "watch/ingest.h"
#include "watch/markers.h"
#include "watch/planner.h"
#include "watch/probes.h"
#include "watch/roster.h"
#include "watch/upkeep.h"

#define POLL_MAX_NS (50 * MILLISECOND_NS)
#define POLL_LATE_NS (10 * MILLISECOND_NS)
#define POLL_MIN_NS MILLISECOND_NS
#define START_PATIENCE_NS (20 * SECOND_NS)
#define FLUSH_PATIENCE_NS SECOND_NS

static void schedule(struct recorder *recorder, uint64_t at_ns, uint64_t slack_ns) {
    sd_event_source_set_time(recorder->timer, at_ns / MICROSECOND_NS + 1);
    sd_event_source_set_time_accuracy(recorder->timer, slack_ns / MICROSECOND_NS + 1);
    sd_event_source_set_enabled(recorder->timer, SD_EVENT_ONESHOT);
}

void recorder_hurry(struct recorder *recorder) {
    if (recorder->timer)
        schedule(recorder, 0, 0);
}

static void hurry(void *recorder) {
    recorder_hurry(recorder);
}

static void wake(void *recorder) {
    cycle_poll(recorder);
}

static bool has_running_watch(const struct recorder *recorder) {
    WATCH_FOREACH (watch, recorder, EVERY_WATCH)
        if (!watch->is_retired)
            return true;
    return false;
}

/* Capture is closed only here, where none of its callbacks is running. */
static int on_timer(sd_event_source *source G_GNUC_UNUSED, uint64_t usec G_GNUC_UNUSED,
                    void *recorder) {
    cycle_poll(recorder);
    if (!has_running_watch(recorder))
        cycle_stop(recorder);
    return 0;
}

static bool open_capture(struct recorder *recorder, enum capture_choice choice, GError **error) {
    int result = sd_event_add_time(recorder->event, &recorder->timer, CLOCK_MONOTONIC, 0, 1,
                                   on_timer, recorder);
    if (result < 0)
        return fail_errno(error, -result, "cannot set a timer");
    recorder->fetcher = fetcher_new(recorder->event, hurry, recorder, error);
    struct capture_request request = {
        .event = recorder->event,
        .sink = {.record = ingest_record,
                 .wake = wake,
                 .read_marker = markers_read_word,
                 .user = recorder},
        .buffer_bytes = budget_buffer_bytes(recorder->memory_bytes),
    };
    recorder->capture = recorder->fetcher ? capture_open(choice, &request, error) : NULL;
    return recorder->capture != NULL;
}

bool cycle_start(struct recorder *recorder, enum capture_choice choice, GError **error) {
    if (recorder->capture)
        return true;
    recorder->memory_bytes = recorder->limits.memory_bytes;
    recorder->ring = ring_new(0);
    recorder->processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)process_unref);
    if (!open_capture(recorder, choice, error)) {
        cycle_stop(recorder);
        return false;
    }
    recorder->now_ns = recorder->rescanned_ns = recorder->repaired_ns = monotonic_ns();
    recorder->usage = recorder->capture->operations->usage(recorder->capture);
    recorder->repaired_gaps = 0;
    upkeep_run(recorder);
    return true;
}

static void finish_flushes(struct recorder *recorder) {
    g_autoptr(GArray) flushes = recorder->flushes;
    recorder->flushes = g_array_new(FALSE, FALSE, sizeof(struct completion));
    for (guint i = 0; i < flushes->len; i++)
        complete(&g_array_index(flushes, struct completion, i), NULL, NULL);
}

void cycle_stop(struct recorder *recorder) {
    recorder->timer = sd_event_source_disable_unref(recorder->timer);
    struct capture *capture = g_steal_pointer(&recorder->capture);
    if (capture)
        capture->operations->close(capture);
    g_clear_pointer(&recorder->fetcher, fetcher_free);
    g_clear_pointer(&recorder->processes, g_hash_table_unref);
    g_clear_pointer(&recorder->ring, ring_free);
    recorder->past_capture_cpu_ns += recorder->usage.cpu_ns;
    recorder->past_lost_records += recorder->usage.lost_records;
    recorder->usage = (struct capture_usage){0};
    recorder->settings = (struct capture_settings){0};
    recorder->budget = (struct cpu_budget){0};
    finish_flushes(recorder);
}

void cycle_retire(struct recorder *recorder, struct watch *watch) {
    if (watch->is_retired)
        return;
    watch->is_retired = true;
    watch->ended_ns = watch->ended_ns ? watch->ended_ns : recorder->now_ns;
    cutter_run(recorder, watch, CUT_NOW);
    probes_list_problems(watch, watch->last_problems);
    probes_stop(watch);
    roster_withdraw(recorder, watch);
    counters_release(recorder, watch->bit);
    plan_capture(recorder, NULL);
    recorder_hurry(recorder);
}

void cycle_remove(struct recorder *recorder, struct watch *watch, const GError *error) {
    cycle_retire(recorder, watch);
    recorder->watch_bits &= ~watch->bit;
    recorder->watches[__builtin_ctzll(watch->bit)] = NULL;
    complete(&watch->starting, NULL, error);
    watch_unref(watch);
}

static void take_in(struct recorder *recorder) {
    struct capture *capture = recorder->capture;
    counters_collect(recorder);
    capture->operations->drain(capture);
    struct capture_usage usage = capture->operations->usage(capture);
    uint64_t lost = usage.lost_records - recorder->usage.lost_records;
    recorder->usage = usage;
    WATCH_FOREACH (watch, recorder, lost ? EVERY_WATCH : 0)
        watch_note_loss(watch, lost, monotonic_ns());
}

/* The watches that have, among their processes, one that is... */
struct standing {
    uint64_t living;
    uint64_t marked;
    uint64_t unsettled;
};

static struct standing poll_processes(struct recorder *recorder) {
    struct standing standing = {0};
    TABLE_FOREACH (struct process, process, recorder->processes) {
        /* Its channel may be found only after it has exited. */
        if (!process->exited_ns || process->pending_jobs > 0 || process->exited->len > 0)
            markers_poll(recorder, process);
        if (!process->exited_ns)
            fetch_channels(recorder->fetcher, process, recorder->now_ns);
        if (!process->is_searching)
            roster_reap(recorder, process);
        if (process->exited_ns)
            continue;
        standing.living |= process->watches;
        standing.marked |= process->channels->len > 0 ? process->watches : 0;
        standing.unsettled |= process->pending_jobs || process->wants_search ? process->watches : 0;
    }
    return standing;
}

static void settle_start(struct recorder *recorder, struct watch *watch,
                         const struct standing *standing) {
    bool is_busy = (standing->unsettled & watch->bit) || probes_are_pending(watch);
    if (!watch->starting.call ||
        (is_busy && recorder->now_ns < watch->started_ns + START_PATIENCE_NS))
        return;
    g_autoptr(GError) error = NULL;
    if (watch->origin == WATCH_REQUESTED && !probes_check_found(watch, &error))
        cycle_remove(recorder, watch, error);
    else
        complete(&watch->starting, NULL, NULL);
}

static void check_end(struct recorder *recorder, struct watch *watch,
                      const struct standing *standing) {
    uint64_t duration_ns = watch->options->duration_ns;
    if (watch->ended_ns)
        return;
    if (duration_ns && recorder->now_ns >= watch->started_ns + duration_ns)
        watch->ended_ns = watch->started_ns + duration_ns;
    else if (!(standing->living & watch->bit) && !selector_is_standing(watch->options))
        watch->ended_ns = recorder->now_ns;
}

/* Returns when the watch needs the next poll. */
static uint64_t poll_watch(struct recorder *recorder, struct watch *watch,
                           const struct standing *standing) {
    ARRAY_FOREACH (struct series, series, series_list(watch->series))
        series_learn(watch->series, series);
    check_end(recorder, watch, standing);
    plan_watch(recorder, watch);
    probes_update(recorder, watch);

    bool is_hurried = recorder->flushes->len > 0 || watch->ended_ns;
    uint64_t next_ns = cutter_run(recorder, watch, is_hurried ? CUT_SOON : CUT_WHEN_DUE);
    for (unsigned kind = TRIGGER_FRAME; kind <= TRIGGER_TASK; kind++)
        if (watch->late_ns[kind] && (standing->marked & watch->bit) && !watch->is_paused)
            next_ns = MIN(next_ns, recorder->now_ns + watch->late_ns[kind]);
    /* A program that is starting loads its libraries, and nothing wakes the daemon for that. */
    if (watch->probes->len > 0 && recorder->now_ns < watch->started_ns + SECOND_NS)
        next_ns = MIN(next_ns, recorder->now_ns + POLL_LATE_NS);
    if (watch->ended_ns && !watch_has_pending(watch, 0))
        cycle_retire(recorder, watch);
    settle_start(recorder, watch, standing);
    return next_ns;
}

static void settle_flushes(struct recorder *recorder, const struct standing *standing) {
    if (recorder->flushes->len == 0 ||
        (standing->unsettled && recorder->now_ns < recorder->flush_began_ns + FLUSH_PATIENCE_NS))
        return;
    /* A storm must not keep a flush waiting for ever. */
    WATCH_FOREACH (watch, recorder, EVERY_WATCH)
        ARRAY_FOREACH (const struct spike, spike, spikes_list(watch->spikes))
            if (spike->is_pending && spike->end_ns <= recorder->flush_began_ns)
                return;
    WATCH_FOREACH (watch, recorder, EVERY_WATCH)
        if (watch->dumps->len > 0)
            return;
    finish_flushes(recorder);
}

void cycle_poll(struct recorder *recorder) {
    if (!recorder->capture || recorder->is_polling)
        return;
    recorder->is_polling = true;
    recorder->has_late_span = false;
    recorder->now_ns = monotonic_ns();
    sd_event_source_set_enabled(recorder->timer, SD_EVENT_OFF);
    take_in(recorder);
    struct standing standing = poll_processes(recorder);

    bool is_eager = recorder->has_late_span || standing.unsettled || recorder->flushes->len > 0;
    uint64_t next_ns = recorder->now_ns + (is_eager ? POLL_LATE_NS : POLL_MAX_NS);
    WATCH_FOREACH (watch, recorder, EVERY_WATCH) {
        uint64_t at_ns = watch->is_retired ? next_ns : poll_watch(recorder, watch, &standing);
        next_ns = MIN(next_ns, at_ns);
    }
    if (recorder->now_ns >= recorder->maintained_ns + SECOND_NS)
        upkeep_run(recorder);
    settle_flushes(recorder, &standing);

    uint64_t delay_ns = MAX(minus_or_zero(next_ns, recorder->now_ns), POLL_MIN_NS);
    if (sd_event_source_get_enabled(recorder->timer, NULL) == 0)
        schedule(recorder, recorder->now_ns + delay_ns - delay_ns / 16, delay_ns / 16);
    recorder->is_polling = false;
}
