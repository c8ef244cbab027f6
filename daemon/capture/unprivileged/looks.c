#include "capture/unprivileged/looks.h"

#include "capture/unprivileged/allotment.h"
#include "capture/unprivileged/targets.h"
#include "common/clock.h"
#include "contract/channel.h"

#define LOOK_LATE_NS (2 * MILLISECOND_NS)
/* A late thread that has begun a wait this recently may be in a run of short ones. */
#define RESTLESS_NS (25 * MILLISECOND_NS)
#define LOOK_FOCUS_MAX_NS (10 * MILLISECOND_NS)
#define LOOK_CONTEXT_NS (40 * MILLISECOND_NS)
/* With many threads followed, each is looked at less often. */
#define LOOK_SHARE_NS (250 * MICROSECOND_NS)
/* Reading memory takes the process's lock, so an ordinary wait is left alone. */
#define SUSPICIOUS_WAIT_NS (50 * MILLISECOND_NS)
#define DENIAL_LASTS_NS (600 * SECOND_NS)
#define OWNER_CHECK_NS (20 * MILLISECOND_NS)

static bool is_paused_by_program(const struct poller *poller, const struct followed *followed) {
    const struct capture_sink *sink = &poller->request.sink;
    const struct process_rules *rules = &followed->target->plan.rules;
    uint32_t pid = followed->target->pid;
    uint32_t state = sink->read_marker(sink->user, pid, rules->state_address);
    return state >= CHANNEL_PAUSED ||
           (state == CHANNEL_UNSAID && (rules->flags & PROCESS_STARTS_PAUSED)) ||
           sink->read_marker(
               sink->user, pid,
               target_thread(followed->target, followed->trail.id.tid)->plan.muted_address);
}

struct reading {
    struct poller *poller;
    struct task_id id;
    struct glance glance;
    struct stack_limits limits;
    struct wait_memory memory;
    bool is_valid;
};

static void read_wait_memory(void *job) {
    struct reading *reading = job;
    reading->is_valid =
        glance_read_memory(reading->id, &reading->glance, reading->limits, &reading->memory);
}

static void take_wait_memory(void *job) {
    g_autofree struct reading *reading = job;
    struct poller *poller = reading->poller;
    struct followed *followed = followed_find(poller, reading->id.tid);
    if (followed)
        followed->is_being_read = false;
    if (!followed || !reading->is_valid) {
        g_free(reading->memory.stack);
        return;
    }
    uint64_t now_ns = monotonic_ns();
    trail_add_memory(&followed->trail, &reading->glance, reading->memory, now_ns);
    enum rank rank = followed_rank(followed, now_ns);
    if (rank == RANK_LATE && reading->memory.is_denied)
        poller->shortfalls |= SHORTFALL_DENIED;
    struct target *target = followed->target;
    if (reading->memory.lock_owner && rank >= RANK_FOCUS)
        followed_offer(poller, target,
                       targets_find_thread(poller, target, reading->memory.lock_owner),
                       RANK_HOLDER);
}

static bool wants_memory(const struct poller *poller, const struct followed *followed,
                         enum rank rank, uint64_t now_ns) {
    const struct sighting *sighting = &followed->trail.sighting;
    if (!followed->trail.is_sighted || !sighting->glance.sp || followed->is_being_read)
        return false;
    if (sighting->memory_read_ns)
        return rank > RANK_FOCUS && now_ns > sighting->memory_read_ns + OWNER_CHECK_NS &&
               sighting->memory.lock_owner;
    bool is_long = now_ns > sighting->off_ns + SUSPICIOUS_WAIT_NS;
    return rank > RANK_FOCUS ||
           (is_long && (rank == RANK_FOCUS || now_ns < poller->armed_until_ns));
}

static void read_memory_of(struct poller *poller, struct followed *followed) {
    const struct sighting *sighting = &followed->trail.sighting;
    struct reading *reading = g_new0(struct reading, 1);
    reading->poller = poller;
    reading->id = followed->trail.id;
    reading->glance = sighting->glance;
    if (!sighting->memory_read_ns)
        reading->limits = target_stack_limits(followed->target);
    followed->is_being_read = true;
    worker_submit(poller->memory_worker, read_wait_memory, take_wait_memory, reading);
}

/* What happened during a pause is dropped, and the trail starts anew after it. */
static void skip_pause(struct poller *poller, struct followed *followed) {
    struct trail *trail = &followed->trail;
    allotment_drain(poller, followed, trail->looked_ns != 0);
    if (!trail->looked_ns)
        g_array_set_size(trail->stays, 0);
    trail_finish(trail);
    trail_init(trail, trail->id, poller->outbox);
    trail->has_samples = trail->sees_switches = followed->events != NULL;
}

/* A process without markers has not let the daemon in, and seldom matters. */
static bool may_read_syscall(const struct poller *poller, const struct target *target,
                             enum rank rank, uint64_t now_ns) {
    return now_ns >= target->denied_until_ns &&
           (rank > RANK_CONTEXT || target->plan.rules.state_address ||
            now_ns < poller->armed_until_ns);
}

struct readings {
    struct look look;
    struct task_stat stat;
    struct glance glance;
};

/* False if the thread cannot be read. */
static bool read_thread(struct followed *followed, bool reads_syscall, struct readings *ret) {
    const struct trail *trail = &followed->trail;
    struct look *look = &ret->look;
    if (!task_reread_counters(trail->id, &followed->counters_fd, &look->counters))
        return false;
    if (trail_is_unmoved(trail, &look->counters) && (trail->sighting.glance.sp || !reads_syscall))
        return true;
    if (!task_read_stat(trail->id, &ret->stat) || task_has_ended(&ret->stat))
        return false;
    look->stat = &ret->stat;
    if (glance_take(trail->id, &look->counters, &ret->stat, reads_syscall, &ret->glance)) {
        look->glance = &ret->glance;
        look->time_ns = ret->glance.time_ns;
        look->counters = ret->glance.counters;
    }
    return true;
}

static void look_at(struct poller *poller, struct followed *followed, enum rank rank) {
    struct trail *trail = &followed->trail;
    struct target *target = followed->target;
    uint64_t now_ns = monotonic_ns();
    struct readings readings = {
        .look.time_ns = now_ns,
        .look.keeps_short_waits = rank > RANK_FOCUS && poller->settings.detail == DETAIL_FULL,
    };
    if (!read_thread(followed, may_read_syscall(poller, target, rank, now_ns), &readings)) {
        if (task_is_gone(trail->id))
            targets_note_exit(poller, target, trail->id.tid);
        return;
    }
    if (readings.glance.is_denied)
        target->denied_until_ns = now_ns + DENIAL_LASTS_NS;
    if (rank == RANK_LATE && now_ns < target->denied_until_ns)
        poller->shortfalls |= SHORTFALL_DENIED;
    if (readings.look.counters.running_ns != trail->counters.running_ns)
        followed->active_ns = now_ns;
    if (readings.look.stat)
        targets_note_name(poller, target, trail->id.tid, readings.stat.name);
    allotment_drain(poller, followed, true);
    trail_look(trail, &readings.look);
    if (wants_memory(poller, followed, rank, readings.look.time_ns))
        read_memory_of(poller, followed);
}

static uint64_t look_interval_ns(const struct poller *poller, const struct followed *followed,
                                 enum rank rank, uint64_t now_ns) {
    uint64_t period_ns = SECOND_NS / poller->settings.frequency_hz;
    uint64_t interval_ns = CLAMP(period_ns, LOOK_LATE_NS, LOOK_FOCUS_MAX_NS);
    /* A process with new code may be about to run its first frame. */
    bool is_calm = now_ns >= poller->armed_until_ns && !target_is_young(followed->target, now_ns);
    bool is_restless = now_ns < followed->trail.sighting.glance.time_ns + RESTLESS_NS;
    if (rank > RANK_FOCUS && is_restless && poller->settings.detail == DETAIL_FULL)
        interval_ns = LOOK_LATE_NS;
    else if (rank == RANK_FOCUS && poller->settings.detail == DETAIL_MINIMAL)
        interval_ns = LOOK_CONTEXT_NS;
    else if (rank == RANK_CONTEXT && is_calm)
        interval_ns = MIN(LOOK_CONTEXT_NS, 4 * period_ns);
    return MAX(interval_ns, g_hash_table_size(poller->followed) * LOOK_SHARE_NS / (rank + 1));
}

uint64_t looks_take(struct poller *poller, bool catches_up) {
    uint64_t next_ns = UINT64_MAX;
    /* A look can end the following of its thread. */
    g_autofree gpointer *tids = g_hash_table_get_keys_as_array(poller->followed, NULL);
    for (gpointer *tid = tids; *tid; tid++) {
        struct followed *followed = followed_find(poller, GPOINTER_TO_UINT(*tid));
        uint64_t now_ns = monotonic_ns();
        enum rank rank = followed_rank(followed, now_ns);
        if (!rank_is_wanted(poller, followed->target, rank)) {
            followed_drop(poller, GPOINTER_TO_UINT(*tid));
            continue;
        }
        uint64_t interval_ns = look_interval_ns(poller, followed, rank, now_ns);
        uint64_t due_ns = followed->trail.looked_ns + interval_ns;
        /* Early by a little, so that all threads share the timer's wake-ups. */
        bool is_due = now_ns + interval_ns / 4 >= due_ns ||
                      (catches_up && rank > RANK_CONTEXT &&
                       now_ns > followed->trail.looked_ns + interval_ns / 2);
        next_ns = MIN(next_ns, is_due ? now_ns + interval_ns : due_ns);
        if (is_due && is_paused_by_program(poller, followed)) {
            skip_pause(poller, followed);
        } else if (is_due) {
            allotment_update(poller, followed, rank, now_ns);
            look_at(poller, followed, rank);
        }
    }
    return next_ns;
}

bool looks_report(struct poller *poller, uint32_t tid) {
    struct followed *followed = followed_find(poller, tid);
    if (!followed)
        return false;
    trail_report_ongoing(&followed->trail);
    return followed->trail.is_sighted && followed->trail.sighting.memory_read_ns;
}
