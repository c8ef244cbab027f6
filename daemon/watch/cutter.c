#include "watch/cutter.h"

#include "common/clock.h"
#include "common/error.h"
#include "watch/markers.h"
#include "window/describe.h"
#include "window/window.h"

/* For surveys and files, which can hang. */
#define EVIDENCE_PATIENCE_NS (2 * SECOND_NS)
#define FILES_PATIENCE_NS (300 * MILLISECOND_NS)
#define STORE_PATIENCE_NS (30 * SECOND_NS)
/* A source that polls needs a while to learn about a hang that it has only just been told of. */
#define ATTENDANCE_NS (150 * MILLISECOND_NS)
#define RETRY_NS (20 * MILLISECOND_NS)
#define SURVEYED_PROCESSES_MAX 256

struct inspection {
    struct recorder *recorder;
    struct watch *watch;
};

void cutter_queue_dump(struct watch *watch, const struct process *process,
                       const struct thread *thread, const char *reason, uint64_t time_ns,
                       struct completion stored) {
    struct dump *dump = g_new0(struct dump, 1);
    dump->stored = stored;
    dump->spike = (struct spike){
        .pid = process->pid,
        .tid = thread ? thread->tid : process->pid,
        .trigger = TRIGGER_DUMP,
        .begin_ns =
            CLAMP(minus_or_zero(time_ns, watch->options->before_ns), watch->started_ns, time_ns),
        .end_ns = time_ns,
        .is_pending = true,
    };
    g_strlcpy(dump->spike.name, reason ? reason : "", sizeof dump->spike.name);
    g_ptr_array_add(watch->dumps, dump);
}

static void finish_inspection(void *user, const char *result G_GNUC_UNUSED,
                              const GError *error G_GNUC_UNUSED) {
    g_autofree struct inspection *inspection = user;
    inspection->watch->running_surveys--;
    recorder_hurry(inspection->recorder);
    watch_unref(inspection->watch);
}

static void inspect(struct recorder *recorder, struct watch *watch, struct process *process) {
    if (!process || process->exited_ns || !(process->watches & watch->bit))
        return;
    struct inspection *inspection = g_new(struct inspection, 1);
    *inspection = (struct inspection){recorder, watch_ref(watch)};
    watch->running_surveys++;
    recorder->capture->operations->survey(recorder->capture, process->pid, SURVEY_STACKS,
                                          (struct completion){finish_inspection, inspection});
}

/* A thread that never resumes leaves no record by itself. True once each has been looked at. */
static bool has_inspected(struct recorder *recorder, struct watch *watch,
                          const struct spike *spike) {
    if (watch->running_surveys > 0)
        return false;
    if (watch->surveyed_ns >= spike->due_since_ns)
        return true;
    if (spike->ongoing && recorder->capture->operations->attend &&
        recorder->now_ns < spike->due_since_ns + ATTENDANCE_NS)
        return false;
    watch->surveyed_ns = recorder->now_ns;
    inspect(recorder, watch, process_find(recorder->processes, spike->pid));
    TABLE_FOREACH (struct process, process, recorder->processes)
        if (process->pid != spike->pid && watch->running_surveys < SURVEYED_PROCESSES_MAX)
            inspect(recorder, watch, process);
    return watch->running_surveys == 0;
}

/* A thread that runs on is accounted for only by its next sample. */
static uint64_t due_ns(const struct recorder *recorder, const struct watch *watch,
                       const struct spike *spike, enum haste haste) {
    if (shows_every_thread(spike) || haste == CUT_NOW)
        return 0;
    uint64_t settled_ns = 3 * SECOND_NS / recorder->settings.frequency_hz / 2;
    return spike->end_ns + MAX(settled_ns, haste == CUT_SOON ? 0 : watch->options->after_ns);
}

static bool has_evidence(struct recorder *recorder, struct watch *watch,
                         const struct spike *spike) {
    uint64_t waited_ns = recorder->now_ns - spike->due_since_ns;
    if (shows_every_thread(spike) && !has_inspected(recorder, watch, spike))
        return waited_ns > EVIDENCE_PATIENCE_NS;
    const struct process *process = process_find(recorder->processes, spike->pid);
    return !process || process->pending_jobs == 0 || waited_ns > FILES_PATIENCE_NS;
}

static struct window *cut(struct recorder *recorder, struct watch *watch, struct spike *spike,
                          GError **error) {
    /* What the other threads were doing is known only up to the survey. */
    if (spike->ongoing && watch->surveyed_ns > spike->begin_ns)
        spike->end_ns = MIN(spike->end_ns, watch->surveyed_ns);
    uint64_t now_ns = monotonic_ns();
    uint64_t started_ns = minus_or_zero(clock_ns(CLOCK_REALTIME), now_ns - spike->begin_ns);
    if (!*spike->id)
        name_spike(spike, watch->name, started_ns);
    struct process *process = process_find(recorder->processes, spike->pid);
    if (process)
        markers_store_open(recorder, process, spike->tid);

    const struct watch_options *options = watch->options;
    bool is_dump = spike->trigger == TRIGGER_DUMP;
    struct window_request request = {
        .spike = spike,
        .watch = watch->name,
        .watch_bit = watch->bit,
        .options = options,
        .begin_ns = minus_or_zero(spike->begin_ns, is_dump ? 0 : options->before_ns),
        .end_ns =
            shows_every_thread(spike) ? now_ns : MIN(now_ns, spike->end_ns + options->after_ns),
        .started_ns = started_ns,
        .lost_records = watch_lost_since(watch, spike->begin_ns) +
                        ring_evicted_since(recorder->ring, watch->bit, spike->tid, spike->begin_ns),
        .limit_bytes = budget_part_bytes(recorder->memory_bytes),
        .ring = recorder->ring,
        .processes = recorder->processes,
        .capture = recorder->capture,
    };
    request.end_ns = MAX(request.end_ns, spike->end_ns);
    return window_cut(&request, error);
}

static void submit(struct recorder *recorder, struct watch *watch, struct spike *spike,
                   struct completion *stored) {
    spike->is_pending = false;
    spike->due_since_ns = 0;
    g_autoptr(GError) error = NULL;
    struct window *window = NULL;
    if (store_is_backed_up(recorder->store))
        error_set(&error, 0, "the store is not keeping up; see `spikectl status`");
    else
        window = cut(recorder, watch, spike, &error);
    if (!window) {
        watch->suppressed_count++;
        complete(stored, NULL, error);
        return;
    }
    g_strlcpy(watch->last_spike, spike->id, sizeof watch->last_spike);
    store_submit(recorder->store, window, *stored);
}

/* Returns when to try again. */
static uint64_t advance(struct recorder *recorder, struct watch *watch, struct spike *spike,
                        struct completion *stored, enum haste haste) {
    uint64_t at_ns = due_ns(recorder, watch, spike, haste);
    if (recorder->now_ns < at_ns)
        return at_ns;
    if (!spike->due_since_ns)
        spike->due_since_ns = recorder->now_ns;
    bool awaits_store = store_is_backed_up(recorder->store) &&
                        recorder->now_ns - spike->due_since_ns < STORE_PATIENCE_NS;
    if (haste != CUT_NOW && (!has_evidence(recorder, watch, spike) || awaits_store))
        return recorder->now_ns + RETRY_NS;
    submit(recorder, watch, spike, stored);
    return UINT64_MAX;
}

uint64_t cutter_run(struct recorder *recorder, struct watch *watch, enum haste haste) {
    uint64_t next_ns = UINT64_MAX;
    ARRAY_FOREACH (struct spike, spike, spikes_list(watch->spikes)) {
        struct completion nobody = {0};
        uint64_t at_ns =
            spike->is_pending ? advance(recorder, watch, spike, &nobody, haste) : next_ns;
        next_ns = MIN(next_ns, at_ns);
    }
    for (guint i = 0; i < watch->dumps->len;) {
        struct dump *dump = watch->dumps->pdata[i];
        uint64_t at_ns = advance(recorder, watch, &dump->spike, &dump->stored, haste);
        next_ns = MIN(next_ns, at_ns);
        if (dump->spike.is_pending)
            i++;
        else
            g_ptr_array_remove_index(watch->dumps, i);
    }
    return next_ns;
}
