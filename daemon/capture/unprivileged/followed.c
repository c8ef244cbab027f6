#include "capture/unprivileged/followed.h"

#include "capture/unprivileged/allotment.h"
#include "capture/unprivileged/thread_events.h"
#include "common/clock.h"

#define FOLLOWED_MAX 64
#define CONTEXT_MAX 16
#define LATE_LASTS_NS (100 * MILLISECOND_NS)
#define HOLDER_LASTS_NS (200 * MILLISECOND_NS)
/* One of the same rank gives way only after it has not run for this long. */
#define IDLE_NS SECOND_NS

struct followed *followed_find(const struct poller *poller, uint32_t tid) {
    return g_hash_table_lookup(poller->followed, GUINT_TO_POINTER(tid));
}

enum rank followed_rank(const struct followed *followed, uint64_t now_ns) {
    if (now_ns < followed->late_until_ns)
        return RANK_LATE;
    if (now_ns < followed->holder_until_ns)
        return RANK_HOLDER;
    return known_thread_rank(target_thread(followed->target, followed->trail.id.tid));
}

bool rank_is_wanted(const struct poller *poller, const struct target *target, enum rank rank) {
    uint32_t flags = target->plan.rules.flags;
    if (rank == RANK_CONTEXT &&
        (poller->settings.detail != DETAIL_FULL || flags & PROCESS_CHOSEN_ONLY))
        return false;
    return !(flags & PROCESS_PAUSED);
}

void followed_drop(struct poller *poller, uint32_t tid) {
    struct followed *followed = followed_find(poller, tid);
    if (!followed)
        return;
    allotment_drain(poller, followed, true);
    thread_events_free(followed->events);
    trail_finish(&followed->trail);
    fd_close(&followed->counters_fd);
    g_hash_table_remove(poller->followed, GUINT_TO_POINTER(tid));
}

struct followed *followed_find_lesser(const struct poller *poller, enum rank rank, bool with_events,
                                      uint64_t now_ns) {
    struct followed *least = NULL;
    enum rank least_rank = rank;
    uint64_t least_active_ns = minus_or_zero(now_ns, IDLE_NS);
    TABLE_FOREACH (struct followed, followed, poller->followed) {
        enum rank own = followed_rank(followed, now_ns);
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

static bool make_room(struct poller *poller, enum rank rank, uint64_t now_ns) {
    size_t context = 0;
    TABLE_FOREACH (const struct followed, followed, poller->followed)
        context += followed_rank(followed, now_ns) == RANK_CONTEXT;
    if (g_hash_table_size(poller->followed) < FOLLOWED_MAX &&
        (rank > RANK_CONTEXT || context < CONTEXT_MAX))
        return true;
    const struct followed *lesser = followed_find_lesser(poller, rank, false, now_ns);
    if (lesser)
        followed_drop(poller, lesser->trail.id.tid);
    return lesser != NULL;
}

void followed_offer(struct poller *poller, struct target *target, uint32_t tid, enum rank rank) {
    uint64_t now_ns = monotonic_ns();
    struct followed *followed = followed_find(poller, tid);
    if (!target_thread(target, tid) || !rank_is_wanted(poller, target, rank) ||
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
    if (rank > followed_rank(followed, now_ns))
        followed->next_opening_ns = 0;
    if (rank == RANK_LATE)
        followed->late_until_ns = now_ns + LATE_LASTS_NS;
    if (rank == RANK_HOLDER)
        followed->holder_until_ns = now_ns + HOLDER_LASTS_NS;
}
