#include "capture/unprivileged/source.h"

#include "capture/unprivileged/allotment.h"
#include "capture/unprivileged/followed.h"
#include "capture/unprivileged/looks.h"
#include "capture/unprivileged/newcomers.h"
#include "capture/unprivileged/targets.h"
#include "capture/unprivileged/thread_events.h"
#include "capture/unprivileged/visits.h"
#include "common/clock.h"
#include "common/error.h"

#define FIRST_FREQUENCY_HZ 99
#define TICK_MIN_NS MILLISECOND_NS
#define TICK_MAX_NS (20 * MILLISECOND_NS)
/* For each drain, since a marker channel can claim any number. */
#define SOUGHT_THREADS_MAX 32
/* With its entry in a hash table. */
#define THREAD_BYTES (sizeof(struct known_thread) + 48)

#define PERF_LIMITS                                                                              \
    "Wakers, kernel stacks and most other threads are not seen, and the stack of a wait may be " \
    "cut."
#define PROC_LIMITS                                                                            \
    "There are no CPU samples, so a computation has no stack. Wakers, kernel stacks and most " \
    "other threads are not seen, and the stack of a wait may be cut."
#define DENIED_LIMITS                                                                             \
    " The stack of a late thread could not be read. Under Yama, start the program with "          \
    "`spikectl run -- COMMAND` or have root set kernel.yama.ptrace_scope to 0; a container must " \
    "allow process_vm_readv."
#define NO_EVENTS_LIMITS                                                                        \
    " A late thread got no CPU samples; raise `ulimit -l`, `ulimit -n` or the daemon's memory " \
    "limit."

static struct poller *poller_of(struct capture *capture) {
    return (struct poller *)capture;
}

static void close_poller(struct capture *capture) {
    struct poller *poller = poller_of(capture);
    poller->is_closing = true;
    sd_event_source_disable_unref(poller->timer);
    g_autoptr(GList) targets = g_hash_table_get_values(poller->targets);
    for (const GList *target = targets; target; target = target->next)
        targets_remove(poller, target->data);
    worker_free(poller->memory_worker);
    worker_free(poller->survey_worker);
    newcomers_free(poller->newcomers);
    g_hash_table_unref(poller->targets);
    g_hash_table_unref(poller->followed);
    g_ptr_array_unref(poller->outbox);
    g_string_free(poller->limits, TRUE);
    fd_close(&poller->trial_event);
    g_free(poller);
}

static void tell_shortfalls(struct poller *poller) {
    unsigned untold = poller->shortfalls & ~poller->told_shortfalls;
    poller->told_shortfalls = poller->shortfalls;
    if (untold & SHORTFALL_DENIED)
        g_string_append(poller->limits, DENIED_LIMITS);
    if (untold & SHORTFALL_NO_EVENTS)
        g_string_append(poller->limits, NO_EVENTS_LIMITS);
    poller->capture.limits = poller->limits->str;
}

static void set_timer(struct poller *poller, uint64_t delay_ns) {
    sd_event_source_set_time(poller->timer, (monotonic_ns() + delay_ns) / MICROSECOND_NS);
    sd_event_source_set_enabled(poller->timer, SD_EVENT_ONESHOT);
}

/* Processes come before threads, so that a stack's mappings are asked for before it arrives. */
static void tick(struct poller *poller, bool catches_up) {
    newcomers_find(poller);
    uint64_t next_poll_ns = targets_poll(poller);
    uint64_t next_ns = MIN(next_poll_ns, newcomers_due_ns(poller->newcomers));
    uint64_t next_look_ns = looks_take(poller, catches_up);
    uint64_t delay_ns = minus_or_zero(MIN(next_ns, next_look_ns), monotonic_ns());
    set_timer(poller, CLAMP(delay_ns, TICK_MIN_NS, TICK_MAX_NS));
    tell_shortfalls(poller);
}

static int on_tick(sd_event_source *source G_GNUC_UNUSED, uint64_t usec G_GNUC_UNUSED, void *user) {
    struct poller *poller = user;
    tick(poller, false);
    if (poller->is_urgent)
        poller->request.sink.wake(poller->request.sink.user);
    return 0;
}

/* The sink may call back, and add records. An exit that is found only now waits for the next drain,
 * since this poll may not read the thread's last markers. */
static void drain(struct capture *capture) {
    struct poller *poller = poller_of(capture);
    const struct capture_sink *sink = &poller->request.sink;
    guint earlier = poller->outbox->len;
    guint kept = 0;
    tick(poller, true);
    for (guint i = 0; i < poller->outbox->len; i++) {
        struct record *record = g_steal_pointer(&poller->outbox->pdata[i]);
        if (record->type == RECORD_EXIT && i >= earlier) {
            poller->outbox->pdata[kept++] = record;
            continue;
        }
        sink->record(sink->user, record);
        g_free(record);
    }
    g_ptr_array_set_size(poller->outbox, (gint)kept);
    poller->is_urgent = kept > 0;
    poller->sought_threads = 0;
}

static bool configure(struct capture *capture, const struct capture_settings *settings,
                      GError **error G_GNUC_UNUSED) {
    poller_of(capture)->settings = *settings;
    return true;
}

static bool set_process(struct capture *capture, uint32_t pid, const struct process_plan *plan,
                        GError **error) {
    struct poller *poller = poller_of(capture);
    struct target *target = poller_target(poller, pid);
    if (!target)
        return !plan || targets_add(poller, pid, plan, error);
    if (!plan) {
        targets_remove(poller, target);
        return true;
    }
    bool resumes = target->plan.rules.flags & ~plan->rules.flags & PROCESS_PAUSED;
    /* The collector may have let the daemon in. */
    if (plan->rules.state_address != target->plan.rules.state_address)
        target->denied_until_ns = 0;
    target->plan = *plan;
    TABLE_FOREACH (const struct known_thread, thread, target->threads)
        if (resumes && known_thread_rank(thread) == RANK_FOCUS)
            followed_offer(poller, target, thread->tid, RANK_FOCUS);
    return true;
}

static void set_thread(struct capture *capture, uint32_t pid, uint32_t tid,
                       const struct thread_plan *plan) {
    struct poller *poller = poller_of(capture);
    struct target *target = poller_target(poller, pid);
    struct known_thread *thread = target_thread(target, tid);
    if (!thread)
        return;
    thread->plan = plan ? *plan : (struct thread_plan){0};
    followed_offer(poller, target, tid, known_thread_rank(thread));
}

static void arm(struct capture *capture, uint64_t watches G_GNUC_UNUSED,
                uint64_t now_ns G_GNUC_UNUSED, uint64_t until_ns) {
    poller_of(capture)->armed_until_ns = until_ns;
}

static void attend(struct capture *capture, const struct record_span *span) {
    struct poller *poller = poller_of(capture);
    struct target *target = poller_target(poller, span->head.pid);
    if (!target)
        return;
    target_doubt_mappings(target, span->begin_ns);
    followed_offer(poller, target, span->head.tid, RANK_LATE);
}

static void seek_thread(struct capture *capture, uint32_t pid, uint32_t inner_tid) {
    struct poller *poller = poller_of(capture);
    struct target *target = poller_target(poller, pid);
    if (target && poller->sought_threads++ < SOUGHT_THREADS_MAX)
        poller->is_urgent |= targets_find_thread(poller, target, inner_tid) != 0;
}

static void survey(struct capture *capture, uint32_t pid, enum survey_kind kind,
                   struct completion done) {
    visits_survey(poller_of(capture), pid, kind, done);
}

static struct capture_usage usage(struct capture *capture) {
    const struct poller *poller = poller_of(capture);
    return (struct capture_usage){.buffer_bytes = allotment_bytes(poller),
                                  .lost_records = poller->lost_records};
}

static struct kernel_name kernel_name(struct capture *capture G_GNUC_UNUSED, uint64_t address) {
    return (struct kernel_name){.symbol = g_quark_to_string((GQuark)address), .module = ""};
}

static const struct capture_operations operations = {
    .close = close_poller,
    .configure = configure,
    .set_process = set_process,
    .set_thread = set_thread,
    .arm = arm,
    .attend = attend,
    .seek_thread = seek_thread,
    .survey = survey,
    .drain = drain,
    .usage = usage,
    .kernel_name = kernel_name,
};

static bool start(struct poller *poller, GError **error) {
    struct task_stat own;
    if (!task_read_stat((struct task_id){(uint32_t)getpid(), (uint32_t)gettid()}, &own))
        return fail(error, "/proc does not show this process; mount one for its PID namespace");
    if (poller->capture.choice == CAPTURE_PERF) {
        poller->trial_event = thread_events_try(error);
        if (poller->trial_event < 0)
            return false;
    }
    sd_event *event = poller->request.event;
    int result = sd_event_add_time(event, &poller->timer, CLOCK_MONOTONIC, 0, 1, on_tick, poller);
    if (result < 0)
        return fail_errno(error, -result, "cannot set a timer");
    poller->memory_worker = worker_new(event, "memory", error);
    poller->survey_worker = poller->memory_worker ? worker_new(event, "survey", error) : NULL;
    return poller->survey_worker != NULL;
}

struct capture *unprivileged_source_open(enum capture_choice choice,
                                         const struct capture_request *request, const char *advice,
                                         GError **error) {
    struct poller *poller = g_new(struct poller, 1);
    *poller = (struct poller){
        .capture =
            {
                .operations = &operations,
                .choice = choice,
                .name = choice == CAPTURE_PERF ? "perf" : "proc",
                .triggers = 1U << TRIGGER_FRAME | 1U << TRIGGER_TASK | 1U << TRIGGER_DUMP,
                .thread_bytes = THREAD_BYTES,
            },
        .request = *request,
        .settings.frequency_hz = FIRST_FREQUENCY_HZ,
        .trial_event = -1,
        .limits = g_string_new(choice == CAPTURE_PERF ? PERF_LIMITS : PROC_LIMITS),
        .outbox = outbox_new(),
        .targets = g_hash_table_new(NULL, NULL),
        .followed = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .newcomers = newcomers_new(),
    };
    g_string_append_printf(poller->limits, " %s", advice);
    tell_shortfalls(poller);
    if (!start(poller, error)) {
        close_poller(&poller->capture);
        return NULL;
    }
    return &poller->capture;
}
