#include "capture/unprivileged/allotment.h"

#include <errno.h>

#include "capture/unprivileged/thread_events.h"
#include "common/clock.h"

#define LARGE_RING_BYTES (1U << 20)
#define SMALL_RING_BYTES (128U << 10)
#define REOPEN_NS SECOND_NS

void allotment_drain(struct poller *poller, struct followed *followed, bool keeps_samples) {
    const struct target *target = followed->target;
    if (followed->events)
        poller->lost_records +=
            thread_events_drain(followed->events, &followed->trail,
                                keeps_samples ? &target->plan : NULL, target->layout.stack_top);
}

static void close_events(struct poller *poller, struct followed *followed) {
    allotment_drain(poller, followed, true);
    g_clear_pointer(&followed->events, thread_events_free);
    followed->trail.has_samples = false;
    trail_break_switches(&followed->trail, false);
}

uint64_t allotment_bytes(const struct poller *poller) {
    uint64_t bytes = 0;
    TABLE_FOREACH (const struct followed, followed, poller->followed)
        bytes += thread_events_bytes(followed->events);
    return bytes;
}

static bool try_events(struct poller *poller, struct followed *followed, bool is_in_focus) {
    uint64_t room = minus_or_zero(poller->request.buffer_bytes, allotment_bytes(poller));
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
        struct followed *lesser =
            is_short_of_room ? followed_find_lesser(poller, rank, true, now_ns) : NULL;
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

void allotment_update(struct poller *poller, struct followed *followed, enum rank rank,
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
