#include "watch/recorder.h"

#include "common/clock.h"
#include "common/error.h"
#include "watch/cutter.h"
#include "watch/cycle.h"
#include "watch/planner.h"
#include "watch/probes.h"
#include "watch/roster.h"

#define DUMPS_WAITING_MAX 16

void recorder_notice(struct recorder *recorder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    recorder->notices.call(recorder->notices.user, text);
}

struct recorder *recorder_new(sd_event *event, struct store *store,
                              const struct recorder_limits *limits, struct notice_sink notices,
                              GError **error G_GNUC_UNUSED) {
    struct recorder *recorder = g_new0(struct recorder, 1);
    recorder->event = event;
    recorder->store = store;
    recorder->limits = *limits;
    recorder->notices = notices;
    recorder->flushes = g_array_new(FALSE, FALSE, sizeof(struct completion));
    return recorder;
}

void recorder_free(struct recorder *recorder) {
    if (!recorder)
        return;
    g_autoptr(GError) error = NULL;
    error_set(&error, 0, "spiked is stopping");
    cycle_poll(recorder);
    WATCH_FOREACH (watch, recorder, EVERY_WATCH)
        cycle_remove(recorder, watch, error);
    cycle_stop(recorder);
    g_array_unref(recorder->flushes);
    g_free(recorder);
}

void recorder_set_limits(struct recorder *recorder, const struct recorder_limits *limits) {
    recorder->limits = *limits;
    recorder->memory_bytes = limits->memory_bytes;
}

static struct watch *find_watch(const struct recorder *recorder, const char *name, GError **error) {
    WATCH_FOREACH (watch, recorder, EVERY_WATCH)
        if (g_str_equal(watch->name, name))
            return watch;
    error_set(error, 0, "there is no watch '%s'; `spikectl status` lists them", name);
    return NULL;
}

/* Polling can remove a watch, so it comes first. */
static struct watch *find_running_watch(struct recorder *recorder, const char *name,
                                        GError **error) {
    cycle_poll(recorder);
    struct watch *watch = find_watch(recorder, name, error);
    if (!watch || !watch->ended_ns)
        return watch;
    error_set(error, 0, "the watch '%s' has ended; start it again with `spikectl watch`", name);
    return NULL;
}

static bool check_served(const struct capture *capture, const struct watch_options *options,
                         GError **error) {
    if (options->capture != CAPTURE_AUTO && options->capture != capture->choice)
        return fail(error,
                    "the daemon already captures with %s, and all watches share one source; "
                    "leave out --capture",
                    capture->name);
    ARRAY_FOREACH (const struct trigger_spec, spec, options->triggers)
        if (!(capture->triggers & 1U << spec->kind))
            return fail(error, "the trigger '%s' needs eBPF, and the capture source is %s. %s",
                        spec->text, capture->name, capture->limits);
    return true;
}

static bool prepare_slot(struct recorder *recorder, const char *name,
                         const struct watch_options *options, GError **error) {
    if (!watch_name_check(name, error))
        return false;
    if (!watch_options_select_something(options))
        return fail(error, "say what to watch with --pid, --exe, --comm, --unit or --cgroup");
    cycle_poll(recorder);
    struct watch *namesake = find_watch(recorder, name, NULL);
    if (namesake && !namesake->ended_ns)
        return fail(error, "the watch '%s' exists; unwatch it first, or choose another name", name);
    if (namesake)
        cycle_remove(recorder, namesake, NULL);
    if (recorder->watch_bits == UINT64_MAX)
        return fail(error, "there are %d watches already; remove one", WATCHES_MAX);

    enum capture_choice choice =
        options->capture != CAPTURE_AUTO ? options->capture : recorder->limits.capture;
    return cycle_start(recorder, choice, error);
}

void recorder_watch(struct recorder *recorder, const char *name,
                    const struct watch_options *options, enum watch_origin origin,
                    struct completion started) {
    g_autoptr(GError) error = NULL;
    if (!prepare_slot(recorder, name, options, &error)) {
        complete(&started, NULL, error);
        return;
    }
    unsigned slot = (unsigned)__builtin_ctzll(~recorder->watch_bits);
    struct watch *watch = watch_new(name, options, slot, monotonic_ns());
    watch->origin = origin;
    watch->starting = started;
    recorder->watches[slot] = watch;
    recorder->watch_bits |= watch->bit;
    plan_watch(recorder, watch);

    if (!check_served(recorder->capture, watch->options, &error) ||
        !plan_capture(recorder, &error) || !probes_start(recorder, watch, &error) ||
        !roster_enroll(recorder, watch, &error))
        cycle_remove(recorder, watch, error);
    recorder_hurry(recorder);
}

bool recorder_unwatch(struct recorder *recorder, const char *name, GError **error) {
    cycle_poll(recorder);
    struct watch *watch = find_watch(recorder, name, error);
    if (!watch)
        return false;
    g_autoptr(GError) reason = NULL;
    error_set(&reason, 0, "the watch '%s' was removed", name);
    cycle_remove(recorder, watch, reason);
    return true;
}

bool recorder_pause(struct recorder *recorder, const char *name, bool paused, GError **error) {
    struct watch *watch = find_running_watch(recorder, name, error);
    if (!watch)
        return false;
    if (!paused && (watch->is_paused || watch->awaits_resume))
        watch->resumed_ns = monotonic_ns();
    watch->is_paused = paused;
    watch->awaits_resume &= paused;
    plan_processes(recorder, watch->bit);
    recorder_hurry(recorder);
    return true;
}

/* A dump is told from the view of a focus thread, if there is one. */
static const struct process *choose_subject(const struct recorder *recorder,
                                            const struct watch *watch,
                                            const struct thread **ret_thread) {
    const struct process *subject = NULL;
    const struct thread *focus = NULL;
    TABLE_FOREACH (const struct process, process, recorder->processes) {
        if (!(process->watches & watch->bit) || process->exited_ns)
            continue;
        if (!focus && (!subject || process->since_ns < subject->since_ns))
            subject = process;
        TABLE_FOREACH (const struct thread, thread, process->threads)
            if (thread->is_in_focus && (!focus || thread->tid < focus->tid)) {
                subject = process;
                focus = thread;
            }
    }
    *ret_thread = focus;
    return subject;
}

void recorder_dump(struct recorder *recorder, const char *name, struct completion stored) {
    g_autoptr(GError) error = NULL;
    struct watch *watch = find_running_watch(recorder, name, &error);
    const struct thread *thread = NULL;
    const struct process *process = watch ? choose_subject(recorder, watch, &thread) : NULL;
    if (watch && !process)
        error_set(&error, 0, "the watch '%s' has no process yet; check its selectors", name);
    else if (watch && watch->dumps->len >= DUMPS_WAITING_MAX)
        error_set(&error, 0, "%d dumps are waiting already; try again later", DUMPS_WAITING_MAX);
    if (error) {
        complete(&stored, NULL, error);
        return;
    }
    cutter_queue_dump(watch, process, thread, NULL, recorder->now_ns, stored);
    recorder_hurry(recorder);
}

void recorder_flush(struct recorder *recorder, struct completion submitted) {
    if (!recorder->capture) {
        complete(&submitted, NULL, NULL);
        return;
    }
    recorder->flush_began_ns = monotonic_ns();
    g_array_append_val(recorder->flushes, submitted);
    recorder_hurry(recorder);
}
