#include "capture/unprivileged/followed.h"

#include <errno.h>

#include "capture/unprivileged/targets.h"
#include "capture/unprivileged/thread_events.h"
#include "common/clock.h"
#include "contract/channel.h"

#define FOLLOWED_MAX 64
#define CONTEXT_MAX 16
#define LATE_LASTS_NS (40 * MILLISECOND_NS)
#define HOLDER_LASTS_NS (200 * MILLISECOND_NS)
/* One of the same rank gives way only after it has not run for this long. */
#define IDLE_NS SECOND_NS

#define LOOK_LATE_NS (2 * MILLISECOND_NS)
/* A late thread that has begun a wait this recently may be in a run of short ones. */
#define RESTLESS_NS (25 * MILLISECOND_NS)
#define LOOK_FOCUS_MAX_NS (10 * MILLISECOND_NS)
#define LOOK_CONTEXT_NS (40 * MILLISECOND_NS)
/* With many threads followed, each is looked at less often. */
#define LOOK_SHARE_NS (250 * MICROSECOND_NS)
/* Reading memory takes the process's lock, so an ordinary wait is left alone. */
#define SUSPICIOUS_WAIT_NS (50 * MILLISECOND_NS)
#define OWNER_CHECK_NS (20 * MILLISECOND_NS)

#define LARGE_RING_BYTES (1U << 20)
#define SMALL_RING_BYTES (128U << 10)
#define REOPEN_NS SECOND_NS

struct followed {
    struct target *target;
    struct trail trail;
    uint64_t late_until_ns;
    uint64_t holder_until_ns;
    uint64_t active_ns;
    bool is_being_read;
    int counters_fd;

    struct thread_events *events; /* or NULL */
    uint64_t next_opening_ns;
    /* What the events were opened for. */
    bool has_focus_events;
    uint64_t frequency_hz;
    uint32_t stack_bytes;
    uint32_t flags;
};

static struct followed *find(const struct poller *poller, uint32_t tid) {
    return g_hash_table_lookup(poller->followed, GUINT_TO_POINTER(tid));
}

static const struct known_thread *thread_of(const struct followed *followed) {
    return target_thread(followed->target, followed->trail.id.tid);
}

static enum rank rank_of(const struct followed *followed, uint64_t now_ns) {
    if (now_ns < followed->late_until_ns)
        return RANK_LATE;
    if (now_ns < followed->holder_until_ns)
        return RANK_HOLDER;
    return known_thread_rank(thread_of(followed));
}

static bool is_wanted(const struct poller *poller, const struct target *target, enum rank rank) {
    uint32_t flags = target->plan.rules.flags;
    if (rank == RANK_CONTEXT &&
        (poller->settings.detail != DETAIL_FULL || flags & PROCESS_CHOSEN_ONLY))
        return false;
    return !(flags & PROCESS_PAUSED) &&
           (rank > RANK_FOCUS || poller->settings.detail != DETAIL_MINIMAL);
}

static bool is_paused_by_program(const struct poller *poller, const struct followed *followed) {
    const struct capture_sink *sink = &poller->request.sink;
    const struct process_rules *rules = &followed->target->plan.rules;
    uint32_t pid = followed->target->pid;
    uint32_t state = sink->read_marker(sink->user, pid, rules->state_address);
    return state >= CHANNEL_PAUSED ||
           (state == CHANNEL_UNSAID && (rules->flags & PROCESS_STARTS_PAUSED)) ||
           sink->read_marker(sink->user, pid, thread_of(followed)->plan.muted_address);
}

static void drain_events(struct poller *poller, struct followed *followed, bool keeps_samples) {
    const struct target *target = followed->target;
    if (followed->events)
        poller->lost_records +=
            thread_events_drain(followed->events, &followed->trail,
                                keeps_samples ? &target->plan : NULL, target->layout.stack_top);
}

static void close_events(struct poller *poller, struct followed *followed) {
    drain_events(poller, followed, true);
    g_clear_pointer(&followed->events, thread_events_free);
    followed->trail.has_samples = false;
    trail_break_switches(&followed->trail, false);
}

void followed_drop(struct poller *poller, uint32_t tid) {
    struct followed *followed = find(poller, tid);
    if (!followed)
        return;
    drain_events(poller, followed, true);
    thread_events_free(followed->events);
    trail_finish(&followed->trail);
    fd_close(&followed->counters_fd);
    g_hash_table_remove(poller->followed, GUINT_TO_POINTER(tid));
}

uint64_t followed_buffer_bytes(const struct poller *poller) {
    uint64_t bytes = 0;
    TABLE_FOREACH (const struct followed, followed, poller->followed)
        bytes += thread_events_bytes(followed->events);
    return bytes;
}

/* The least important one that gives way to `rank`, or NULL. */
static struct followed *find_lesser(const struct poller *poller, enum rank rank, bool with_events,
                                    uint64_t now_ns) {
    struct followed *least = NULL;
    enum rank least_rank = rank;
    uint64_t least_active_ns = minus_or_zero(now_ns, IDLE_NS);
    TABLE_FOREACH (struct followed, followed, poller->followed) {
        enum rank own = rank_of(followed, now_ns);
        bool is_less =
            own < least_rank || (own == least_rank && followed->active_ns < least_active_ns);
        if (is_less && (followed->events || !with_events)) {
            least = followed;
            least_rank = own;
            least_active_ns = followed->active_ns;
        }
    }
    return least;
}

static bool try_events(struct poller *poller, struct followed *followed, bool is_in_focus) {
    uint64_t room = minus_or_zero(poller->request.buffer_bytes, followed_buffer_bytes(poller));
    size_t ring_bytes = is_in_focus ? LARGE_RING_BYTES : SMALL_RING_BYTES;
    while (ring_bytes > SMALL_RING_BYTES && ring_bytes > room / 2)
        ring_bytes /= 2;
    errno = ENOMEM;
    /* Context threads leave half of the room to those that come into focus later. */
    if (room < ring_bytes + (is_in_focus ? 0 : poller->request.buffer_bytes / 2))
        return false;
    followed->events = thread_events_open(followed->trail.id, &followed->target->plan.rules,
                                          SECOND_NS / poller->settings.frequency_hz, ring_bytes);
    return followed->events != NULL;
}

static void open_events(struct poller *poller, struct followed *followed, enum rank rank,
                        uint64_t now_ns) {
    followed->next_opening_ns = now_ns + REOPEN_NS;
    while (!try_events(poller, followed, rank > RANK_CONTEXT)) {
        bool is_short_of_room = errno == ENOMEM || errno == EPERM || errno == EMFILE;
        if (errno == ESRCH || rank == RANK_CONTEXT)
            return;
        struct followed *lesser = is_short_of_room ? find_lesser(poller, rank, true, now_ns) : NULL;
        if (!lesser) {
            poller->shortfalls |= rank == RANK_LATE ? SHORTFALL_NO_EVENTS : 0;
            return;
        }
        close_events(poller, lesser);
        lesser->next_opening_ns = now_ns + REOPEN_NS;
    }
    followed->trail.has_samples = true;
    trail_break_switches(&followed->trail, true);
    followed->has_focus_events = rank > RANK_CONTEXT;
    followed->frequency_hz = poller->settings.frequency_hz;
    followed->stack_bytes = followed->target->plan.rules.stack_bytes;
    followed->flags = followed->target->plan.rules.flags;
}

static void update_events(struct poller *poller, struct followed *followed, enum rank rank,
                          uint64_t now_ns) {
    const struct process_rules *rules = &followed->target->plan.rules;
    if (followed->events &&
        ((rank > RANK_CONTEXT && !followed->has_focus_events) ||
         followed->frequency_hz != poller->settings.frequency_hz ||
         followed->stack_bytes != rules->stack_bytes || followed->flags != rules->flags)) {
        close_events(poller, followed);
        followed->next_opening_ns = 0;
    }
    if (!followed->events && poller->trial_event >= 0 && now_ns >= followed->next_opening_ns)
        open_events(poller, followed, rank, now_ns);
}

static bool make_room(struct poller *poller, enum rank rank, uint64_t now_ns) {
    size_t context = 0;
    TABLE_FOREACH (const struct followed, followed, poller->followed)
        context += rank_of(followed, now_ns) == RANK_CONTEXT;
    if (g_hash_table_size(poller->followed) < FOLLOWED_MAX &&
        (rank > RANK_CONTEXT || context < CONTEXT_MAX))
        return true;
    const struct followed *lesser = find_lesser(poller, rank, false, now_ns);
    if (lesser)
        followed_drop(poller, lesser->trail.id.tid);
    return lesser != NULL;
}

void followed_offer(struct poller *poller, struct target *target, uint32_t tid, enum rank rank) {
    uint64_t now_ns = monotonic_ns();
    struct followed *followed = find(poller, tid);
    if (!target_thread(target, tid) || !is_wanted(poller, target, rank) ||
        (!followed && !make_room(poller, rank, now_ns)))
        return;
    if (!followed) {
        followed = g_new0(struct followed, 1);
        followed->target = target;
        followed->counters_fd = -1;
        followed->active_ns = now_ns;
        trail_init(&followed->trail, (struct task_id){target->pid, tid}, poller->outbox);
        g_hash_table_insert(poller->followed, GUINT_TO_POINTER(tid), followed);
    }
    if (rank > rank_of(followed, now_ns))
        followed->next_opening_ns = 0;
    if (rank == RANK_LATE)
        followed->late_until_ns = now_ns + LATE_LASTS_NS;
    if (rank == RANK_HOLDER)
        followed->holder_until_ns = now_ns + HOLDER_LASTS_NS;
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
    struct followed *followed = find(poller, reading->id.tid);
    if (followed)
        followed->is_being_read = false;
    if (!followed || !reading->is_valid) {
        g_free(reading->memory.stack);
        return;
    }
    uint64_t now_ns = monotonic_ns();
    trail_add_memory(&followed->trail, &reading->glance, reading->memory, now_ns);
    enum rank rank = rank_of(followed, now_ns);
    if (rank == RANK_LATE && (reading->glance.is_denied || reading->memory.is_denied))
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
    if (!followed->trail.is_sighted || followed->is_being_read)
        return false;
    if (sighting->memory_read_ns)
        return rank > RANK_FOCUS && now_ns > sighting->memory_read_ns + OWNER_CHECK_NS &&
               (sighting->memory.lock_owner || sighting->glance.is_denied);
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
    drain_events(poller, followed, trail->looked_ns != 0);
    if (!trail->looked_ns)
        g_array_set_size(trail->stays, 0);
    trail_finish(trail);
    trail_init(trail, trail->id, poller->outbox);
    trail->has_samples = trail->sees_switches = followed->events != NULL;
}

static void look_at(struct poller *poller, struct followed *followed, enum rank rank) {
    struct trail *trail = &followed->trail;
    struct look look = {
        .time_ns = monotonic_ns(),
        .keeps_short_waits = rank > RANK_FOCUS && poller->settings.detail == DETAIL_FULL,
    };
    struct task_stat stat;
    struct glance glance = {0};
    bool exists = task_reread_counters(trail->id, &followed->counters_fd, &look.counters);
    if (exists && !trail_is_unmoved(trail, &look.counters) && task_read_stat(trail->id, &stat)) {
        exists = !task_has_ended(&stat);
        look.stat = &stat;
        look.glance = glance_take(trail->id, &look.counters, &stat, &glance) ? &glance : NULL;
    }
    if (!exists) {
        if (task_is_gone(trail->id))
            targets_note_exit(poller, followed->target, trail->id.tid);
        return;
    }
    if (look.glance) {
        look.time_ns = glance.time_ns;
        look.counters = glance.counters;
    }
    if (look.counters.running_ns != trail->counters.running_ns)
        followed->active_ns = look.time_ns;
    if (look.stat)
        targets_note_name(poller, followed->target, trail->id.tid, stat.name);
    drain_events(poller, followed, true);
    trail_look(trail, &look);
    if (wants_memory(poller, followed, rank, look.time_ns))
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
    else if (rank == RANK_CONTEXT && is_calm)
        interval_ns = MIN(LOOK_CONTEXT_NS, 4 * period_ns);
    return MAX(interval_ns, g_hash_table_size(poller->followed) * LOOK_SHARE_NS / (rank + 1));
}

uint64_t followed_look(struct poller *poller, bool catches_up) {
    uint64_t next_ns = UINT64_MAX;
    /* A look can end the following of its thread. */
    g_autofree gpointer *tids = g_hash_table_get_keys_as_array(poller->followed, NULL);
    for (gpointer *tid = tids; *tid; tid++) {
        struct followed *followed = find(poller, GPOINTER_TO_UINT(*tid));
        uint64_t now_ns = monotonic_ns();
        enum rank rank = rank_of(followed, now_ns);
        if (!is_wanted(poller, followed->target, rank)) {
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
            update_events(poller, followed, rank, now_ns);
            look_at(poller, followed, rank);
        }
    }
    return next_ns;
}

bool followed_report(struct poller *poller, uint32_t tid) {
    struct followed *followed = find(poller, tid);
    if (!followed)
        return false;
    trail_report_ongoing(&followed->trail);
    return followed->trail.is_sighted && followed->trail.sighting.memory_read_ns;
}
