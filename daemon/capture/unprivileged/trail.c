#include "capture/unprivileged/trail.h"

#include "common/clock.h"

/* Waits that are too short to be seen each are sampled: while looks keep finding the thread in one
 * place, the waits between them are put down to that place. */
#define REPEAT_NS (30 * MILLISECOND_NS)

struct stay {
    uint64_t on_ns;
    uint64_t off_ns;
    uint64_t back_ns;
    uint16_t cpu;
    bool is_preemption;
};

void trail_init(struct trail *trail, struct task_id id, GPtrArray *outbox) {
    *trail = (struct trail){
        .id = id, .outbox = outbox, .stays = g_array_new(FALSE, FALSE, sizeof(struct stay))};
}

void trail_switch(struct trail *trail, const struct context_switch *change) {
    if (change->is_out) {
        trail->off_ns = change->time_ns;
        trail->was_preempted = change->is_preemption;
        return;
    }
    struct stay stay = {trail->on_ns, trail->off_ns, change->time_ns, change->cpu,
                        trail->off_ns && trail->was_preempted};
    g_array_append_val(trail->stays, stay);
    trail->on_ns = change->time_ns;
    trail->off_ns = 0;
}

void trail_break_switches(struct trail *trail, bool sees_switches) {
    trail->sees_switches = sees_switches;
    trail->on_ns = 0;
    trail->off_ns = 0;
}

bool trail_is_unmoved(const struct trail *trail, const struct task_counters *counters) {
    return trail->is_sighted && counters->turns == trail->sighting.glance.counters.turns;
}

static void forget_sighting(struct trail *trail) {
    trail->is_sighted = false;
    g_free(trail->sighting.memory.stack);
    trail->sighting.memory = (struct wait_memory){0};
}

static struct record_wait *write_sighting(struct trail *trail, uint64_t end_ns) {
    const struct sighting *sighting = &trail->sighting;
    struct record_wait *wait =
        outbox_add_wait(trail->outbox, trail->id, end_ns, &sighting->glance, &sighting->memory);
    wait->off_ns = sighting->off_ns;
    wait->flags = WAIT_POLLED;
    return wait;
}

static const struct glance *repeated_place(const struct trail *trail, uint64_t time_ns) {
    bool holds = trail->place_repeats && time_ns < trail->sighting.seen_ns + REPEAT_NS;
    return holds ? &trail->sighting.glance : NULL;
}

static bool is_sighted_stay(const struct trail *trail, const struct stay *stay) {
    uint64_t glanced_ns = trail->sighting.glance.time_ns;
    return trail->is_sighted && !stay->is_preemption && stay->off_ns <= glanced_ns &&
           glanced_ns <= stay->back_ns;
}

static uint64_t stay_ns(const struct trail *trail, const struct stay *stay) {
    if (stay->off_ns)
        return stay->back_ns - stay->off_ns;
    return is_sighted_stay(trail, stay) ? minus_or_zero(stay->back_ns, trail->sighting.off_ns) : 0;
}

/* `queued_share` of a sleep's length was spent waiting for a CPU after the wake-up. */
static void write_stay(struct trail *trail, const struct stay *stay, double queued_share,
                       bool keeps_short_waits) {
    uint64_t length_ns = stay_ns(trail, stay);
    struct record_wait *wait = NULL;
    if (is_sighted_stay(trail, stay)) {
        wait = write_sighting(trail, stay->back_ns);
        wait->flags = stay->off_ns ? 0 : WAIT_POLLED;
        forget_sighting(trail);
    } else if (length_ns >= (keeps_short_waits ? 1 : LONG_WAIT_NS)) {
        const struct glance *place = repeated_place(trail, stay->back_ns);
        wait = outbox_add_wait(trail->outbox, trail->id, stay->back_ns,
                               stay->is_preemption ? NULL : place, NULL);
    } else {
        return;
    }
    wait->head.cpu = stay->cpu;
    wait->on_ns = stay->off_ns ? stay->on_ns : 0;
    wait->off_ns = stay->back_ns - length_ns;
    wait->wake_ns = stay->back_ns - (uint64_t)((double)length_ns * queued_share);
    if (stay->is_preemption) {
        wait->state = WAIT_RUNNABLE;
        wait->wake_ns = wait->off_ns;
    }
}

/* Switches do not show wake-ups. What the kernel counted as waiting for a CPU, beyond the
 * preemptions, came at the end of the sleeps. */
static void write_stays(struct trail *trail, uint64_t until_ns, bool keeps_short_waits) {
    const struct stay *stays = (const struct stay *)trail->stays->data;
    guint count = 0;
    uint64_t asleep_ns = 0;
    for (; count < trail->stays->len && stays[count].back_ns <= until_ns; count++) {
        if (stays[count].is_preemption)
            trail->queued_ns = minus_or_zero(trail->queued_ns, stay_ns(trail, &stays[count]));
        else
            asleep_ns += stay_ns(trail, &stays[count]);
    }
    double share = asleep_ns ? MIN(1, (double)trail->queued_ns / (double)asleep_ns) : 0;
    for (guint i = 0; i < count; i++)
        write_stay(trail, &stays[i], share, keeps_short_waits);
    g_array_remove_range(trail->stays, 0, count);
    if (count > 0)
        trail->queued_ns = 0;
}

/* The wait was over by the time that the thread has since spent running or ready to. */
static void end_polled_wait(struct trail *trail, uint64_t latest_ns) {
    uint64_t end_ns = MIN(trail->sighting.seen_ns, latest_ns);
    write_sighting(trail, MAX(end_ns, trail->sighting.off_ns));
    forget_sighting(trail);
}

/* The wait that was seen stands for those since the last look. */
static void write_sampled_waits(struct trail *trail, uint64_t blocked_ns) {
    struct record_wait *wait = write_sighting(trail, trail->looked_ns + blocked_ns);
    if (!trail->is_sighted)
        wait->off_ns = trail->looked_ns;
    forget_sighting(trail);
}

static void begin_sighting(struct trail *trail, const struct glance *glance, uint64_t off_ns) {
    struct sighting *last = &trail->sighting;
    trail->place_repeats = last->glance.time_ns + REPEAT_NS > glance->time_ns &&
                           glances_show_one_place(&last->glance, glance);
    trail->is_sighted = true;
    *last = (struct sighting){.glance = *glance, .off_ns = off_ns, .seen_ns = glance->time_ns};
}

static void follow_waits(struct trail *trail, const struct look *look, uint64_t busy_ns) {
    if (trail_is_unmoved(trail, &look->counters)) {
        trail->sighting.seen_ns = look->time_ns;
        if (look->glance)
            trail->sighting.glance = *look->glance;
        return;
    }
    bool has_slept_once = trail->looked_ns && look->counters.turns == trail->counters.turns;
    uint64_t blocked_ns =
        trail->looked_ns ? minus_or_zero(look->time_ns - trail->looked_ns, busy_ns) : 0;
    if (repeated_place(trail, look->time_ns) && !has_slept_once && !trail->sees_switches) {
        write_sampled_waits(trail, blocked_ns);
    } else if (trail->is_sighted && (!trail->sees_switches || look->glance)) {
        /* With switches, the one that ends the wait is only moments behind the counters. */
        end_polled_wait(trail, minus_or_zero(look->time_ns, busy_ns));
    }
    if (look->glance)
        begin_sighting(trail, look->glance, look->time_ns - (has_slept_once ? blocked_ns : 0));
}

static void write_tally(struct trail *trail) {
    struct record_tally *tally =
        outbox_add(trail->outbox, RECORD_TALLY, sizeof *tally, trail->id, trail->looked_ns);
    tally->running_ns = trail->counters.running_ns;
    tally->runnable_ns = trail->counters.runnable_ns;
}

/* The kernel's own ticks tell its time from the program's, which an ordinary user's samples do not.
 * Such a sample says what a run was like, but proves none. */
static void write_ticks(struct trail *trail, const struct look *look) {
    uint64_t user_ns = minus_or_zero(look->stat->user_ns, trail->user_ns);
    uint64_t system_ns = minus_or_zero(look->stat->system_ns, trail->system_ns);
    trail->user_ns = look->stat->user_ns;
    trail->system_ns = look->stat->system_ns;
    bool is_in_kernel = system_ns > user_ns;
    if (!trail->looked_ns || (!is_in_kernel && (trail->has_samples || user_ns == 0)))
        return;
    struct record_sample *sample = outbox_add_sample(trail->outbox, trail->id, look->time_ns, NULL);
    sample->on_ns = look->time_ns;
    sample->period_ns = (uint32_t)MIN(MAX(user_ns, system_ns), SECOND_NS);
    sample->flags = is_in_kernel ? SAMPLE_IN_KERNEL : 0;
    sample->syscall = is_in_kernel ? UNKNOWN_SYSCALL : NO_SYSCALL;
}

void trail_look(struct trail *trail, const struct look *look) {
    bool is_first = !trail->looked_ns;
    const struct task_counters *before = is_first ? &look->counters : &trail->counters;
    uint64_t ran_ns = minus_or_zero(look->counters.running_ns, before->running_ns);
    uint64_t queued_ns = minus_or_zero(look->counters.runnable_ns, before->runnable_ns);
    trail->queued_ns = trail->sees_switches ? trail->queued_ns + queued_ns : 0;
    write_stays(trail, look->time_ns, look->keeps_short_waits);
    follow_waits(trail, look, ran_ns + queued_ns);
    if (look->stat)
        write_ticks(trail, look);

    trail->looked_ns = look->time_ns;
    trail->counters = look->counters;
    if (is_first || ran_ns || queued_ns)
        write_tally(trail);
}

void trail_add_memory(struct trail *trail, const struct glance *glance, struct wait_memory memory,
                      uint64_t now_ns) {
    struct sighting *sighting = &trail->sighting;
    if (!trail->is_sighted || sighting->glance.time_ns != glance->time_ns) {
        /* The wait has been written. A record of its start lends it the stack. */
        struct record_wait *wait =
            outbox_add_wait(trail->outbox, trail->id, glance->time_ns, glance, &memory);
        wait->off_ns = glance->time_ns;
        wait->flags = WAIT_POLLED | WAIT_ONGOING;
        g_free(memory.stack);
        return;
    }
    if (!sighting->memory_read_ns) {
        sighting->memory = memory;
    } else {
        if (memory.lock_owner && memory.lock_owner != sighting->memory.lock_owner)
            sighting->memory.lock_owner = 0;
        g_free(memory.stack);
    }
    sighting->memory_read_ns = now_ns;
}

static struct record_wait *write_unfinished_wait(struct trail *trail) {
    struct record_wait *wait = write_sighting(trail, trail->sighting.seen_ns);
    if (trail->off_ns && trail->off_ns <= trail->sighting.glance.time_ns) {
        wait->on_ns = trail->on_ns;
        wait->off_ns = trail->off_ns;
    }
    return wait;
}

void trail_report_ongoing(struct trail *trail) {
    if (trail->is_sighted)
        write_unfinished_wait(trail)->flags |= WAIT_ONGOING;
    if (trail->looked_ns)
        write_tally(trail);
}

void trail_finish(struct trail *trail) {
    write_stays(trail, UINT64_MAX, true);
    if (trail->is_sighted)
        write_unfinished_wait(trail);
    forget_sighting(trail);
    g_clear_pointer(&trail->stays, g_array_unref);
}
