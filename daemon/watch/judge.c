#include "watch/judge.h"

#include "common/clock.h"
#include "watch/cutter.h"
#include "watch/planner.h"

/* Longer than the daemon takes to poll again. */
#define ARMED_NS (40 * MILLISECOND_NS)

static bool may_store(struct recorder *recorder, struct watch *watch) {
    watch->spike_count++;
    if (allowance_spend(&watch->allowance, recorder->limits.snapshot_burst,
                        recorder->limits.snapshot_interval_ns, recorder->now_ns))
        return true;
    if (watch->suppressed_count++ == 0)
        recorder_notice(recorder,
                        "watch %s: spikes come faster than the snapshot rate allows, so some are "
                        "only counted; raise the threshold or the rate",
                        watch->name);
    return false;
}

static void judge(struct recorder *recorder, struct watch *watch, struct process *process,
                  const struct series *series, const struct record_span *span) {
    if (span->head.time_ns < watch->started_ns ||
        !span_is_spike(span, series->threshold_ns, watch->options->hang_after_ns))
        return;
    struct spike *spike =
        spikes_note(watch->spikes, span, series->threshold_ns, series_typical_ns(series));
    if (!spike)
        return;
    spike->is_suppressed = !may_store(recorder, watch);
    spike->is_pending = !spike->is_suppressed;
    if (spike->is_pending)
        fetch_perf_map(recorder->fetcher, process, recorder->now_ns);
}

void judge_timed_span(struct recorder *recorder, struct watch *watch, struct process *process,
                      const struct thread *thread, const struct record_span *span) {
    if (watch_covers(watch, process, thread, span))
        judge(recorder, watch, process, series_find(watch->series, span->trigger, span->name),
              span);
}

static void arm_if_late(struct recorder *recorder, const struct watch *watch,
                        const struct series *series, const struct record_span *span) {
    uint64_t late_at_ns = span->begin_ns + series->threshold_ns / 2;
    if (recorder->now_ns < late_at_ns || recorder->now_ns > late_at_ns + ARMING_LIMIT_NS)
        return;
    recorder->has_late_span = true;
    uint64_t now_ns = monotonic_ns();
    recorder->capture->operations->arm(recorder->capture, watch->bit, now_ns, now_ns + ARMED_NS);
    if (recorder->capture->operations->attend)
        recorder->capture->operations->attend(recorder->capture, span);
}

/* Returns the threshold. */
static uint64_t judge_for_watch(struct recorder *recorder, struct watch *watch,
                                struct process *process, const struct record_span *span) {
    struct series *series = series_find(watch->series, span->trigger, span->name);
    judge(recorder, watch, process, series, span);
    if (span->flags & SPAN_OPEN) {
        arm_if_late(recorder, watch, series, span);
    } else {
        series_count(series, span->head.time_ns - span->begin_ns);
        series_learn(watch->series, series);
        watch->last_event_ns = MAX(watch->last_event_ns, span->head.time_ns);
    }
    return series->threshold_ns;
}

static void request_snapshot(struct recorder *recorder, const struct process *process,
                             const struct thread *thread, const struct record_span *request) {
    WATCH_FOREACH (watch, recorder, process->watches)
        if (request->head.time_ns >= watch->started_ns && !watch->is_paused && !watch->ended_ns &&
            may_store(recorder, watch))
            cutter_queue_dump(watch, process, thread, request->name, request->head.time_ns,
                              (struct completion){0});
}

void judge_marked_span(struct recorder *recorder, struct process *process, struct thread *thread,
                       const struct record_span *span) {
    if (span->trigger == TRIGGER_DUMP) {
        request_snapshot(recorder, process, thread, span);
        return;
    }
    uint64_t threshold_ns = UINT64_MAX;
    WATCH_FOREACH (watch, recorder, process->watches)
        if (watch_times(watch, span->trigger, span->name) &&
            watch_covers(watch, process, thread, span)) {
            uint64_t own_ns = judge_for_watch(recorder, watch, process, span);
            threshold_ns = MIN(threshold_ns, own_ns);
        }
    /* The source sees only a thread's outermost span. */
    if (threshold_ns != UINT64_MAX)
        plan_marked_thread(recorder, process, thread, span->trigger,
                           span->depth == 0 ? threshold_ns / 2 : 0);
}
