#include "explain/chain.h"

#include "explain/layers.h"
#include "explain/suspects.h"

#define LINKS_MAX 64
/* After a time-out, a lock often changes hands without a wake-up. This many are a fair sample. */
#define SAMPLED_HANDOVERS_MIN 5

const char *relation_name(enum relation relation) {
    static const char *const names[] = {
        [RELATION_WOKE] = "woke",           [RELATION_RELEASED] = "released",
        [RELATION_HOLDS] = "holds",         [RELATION_CHILD] = "child",
        [RELATION_PREEMPTED] = "preempted", [RELATION_STOPPED] = "stopped",
        [RELATION_RESUMED] = "resumed",
    };
    return names[relation];
}

static void link_clear(gpointer data) {
    struct link *link = data;
    g_free(link->thread);
    g_free(link->cgroup);
}

static GArray *chain_new(void) {
    GArray *chain = g_array_new(FALSE, FALSE, sizeof(struct link));
    g_array_set_clear_func(chain, link_clear);
    return chain;
}

bool chain_holds(const GArray *chain, uint32_t tid) {
    for (guint i = 0; i < chain->len; i++)
        if (link_at(chain, i)->tid == tid)
            return true;
    return false;
}

static struct link link_to(const struct history *history, const struct task_ref *task,
                           enum relation relation) {
    const struct timeline *timeline = task->tid ? history_thread(history, task->tid) : NULL;
    return (struct link){
        .relation = relation,
        .pid = task->pid,
        .tid = task->tid,
        .thread = timeline && *timeline->name ? g_strdup(timeline->name)
                                              : g_strndup(task->name, sizeof task->name),
        .cgroup = *task->cgroup ? g_strndup(task->cgroup, sizeof task->cgroup) : NULL,
        .is_kernel = task->flags & TASK_IS_KERNEL,
        .timeline = timeline,
    };
}

/* Whatever else is known of a preemptor, it was on the CPU. */
static struct finding finding_of_preemptor(const struct history *history, const struct link *link,
                                           const struct profile *profile) {
    for (guint i = 0; profile && i < profile->shares->len; i++) {
        const struct share *share = profile->shares->pdata[i];
        if (share->state == STATE_RUNNING)
            return finding_of_cause(history, profile, NULL, share->cause);
    }
    return (struct finding){.cause = link->is_kernel ? CAUSE_KERNEL : CAUSE_COMPUTE,
                            .state = STATE_RUNNING,
                            .ns = link->blamed_ns};
}

static struct link link_to_suspect(const struct history *history, const struct suspect *suspect) {
    struct link link = link_to(history, &suspect->task, suspect->relation);
    link.blamed_ns = suspect->ns;
    link.act = suspect->act;
    link.finding.ns = suspect->ns;

    const GArray *when = suspect->intervals;
    AUTO(profile)
    profile = link.timeline
                  ? profile_new(link.timeline, (const struct interval *)when->data, when->len)
                  : NULL;
    /* What a signal's sender did afterwards has no bearing. */
    bool sent_signal = link.relation == RELATION_STOPPED;
    if (link.relation == RELATION_PREEMPTED)
        link.finding = finding_of_preemptor(history, &link, profile);
    else if (profile && !sent_signal)
        link.finding = finding_of_known_time(history, profile);

    if (!link.finding.stack && link.act &&
        (link.finding.cause == CAUSE_UNKNOWN || link.finding.state == STATE_RUNNING)) {
        link.finding.stack = usable_stack(history->snapshot, link.act);
        link.finding.common_depth = link.finding.stack ? link.finding.stack->depth : 0;
        link.finding.evidence = link.act;
    }
    return link;
}

/* The likeliest suspect, unless all of them together explain too little of the time. */
static const struct suspect *prime_suspect(const GPtrArray *suspects, const struct finding *lost,
                                           unsigned *ret_rivals) {
    if (suspects->len == 0)
        return NULL;
    uint64_t explained_ns = 0;
    for (guint i = 0; i < suspects->len; i++) {
        const struct suspect *suspect = suspects->pdata[i];
        explained_ns += suspect->ns;
        *ret_rivals += i > 0 && suspect->ns >= lost->ns / 50;
    }
    const struct suspect *prime = suspects->pdata[0];
    bool is_sampled = lost->cause == CAUSE_LOCK && lost->segment->timed_out &&
                      prime->handovers >= SAMPLED_HANDOVERS_MIN;
    return is_sampled || explained_ns >= lost->ns / 4 ? prime : NULL;
}

GArray *chain_follow(const struct witnesses *witnesses, struct interval when,
                     const struct finding *finding) {
    const struct history *history = witnesses->history;
    GArray *chain = chain_new();
    g_autoptr(GArray) intervals = g_array_new(FALSE, FALSE, sizeof(struct interval));
    g_array_append_val(intervals, when);
    const struct timeline *thread = history->slow;
    struct finding lost = *finding;

    while (thread && lost.segment && chain->len < LINKS_MAX) {
        g_autoptr(GPtrArray) suspects = suspects_find(witnesses, thread, intervals, &lost);
        unsigned rivals = 0;
        const struct suspect *suspect = prime_suspect(suspects, &lost, &rivals);
        if (!suspect || chain_holds(chain, suspect->task.tid) ||
            (suspect->task.tid == history->slow->tid && suspect->relation != RELATION_STOPPED))
            break;

        struct link link = link_to_suspect(history, suspect);
        link.rivals = rivals;
        g_array_append_val(chain, link);
        thread = link.relation == RELATION_RESUMED ? NULL : link.timeline;
        lost = link.finding;
        g_array_unref(intervals);
        intervals = g_array_ref(suspect->intervals);
    }
    return chain;
}

static const struct segment *unfinished_wait(const struct timeline *thread) {
    guint count = thread->segments->len;
    const struct segment *last = count ? segment_at(thread->segments, count - 1) : NULL;
    return last && segment_is_ongoing(last) ? last : NULL;
}

GArray *chain_of_deadlock(const struct witnesses *witnesses, const struct timeline *thread,
                          uint32_t *ret_tid) {
    const struct history *history = witnesses->history;
    const struct segment *wait = unfinished_wait(thread);
    g_autoptr(GArray) chain = chain_new();
    /* The threads are read one after the other, so the waits must be shown to coincide. */
    struct interval together = {0, UINT64_MAX};
    while (wait && chain->len < LINKS_MAX) {
        together = interval_common(together, wait->when);
        const struct timeline *owner = witnesses_lock_owner(witnesses, wait);
        if (!owner || interval_ns(together) == 0)
            return NULL;
        if (owner == thread || chain_holds(chain, owner->tid)) {
            *ret_tid = owner->tid;
            return g_steal_pointer(&chain);
        }

        uint64_t blamed_ns = interval_ns(wait->when);
        wait = unfinished_wait(owner);
        if (!wait)
            return NULL;
        struct task_ref task = task_of_timeline(owner);
        struct link link = link_to(history, &task, RELATION_HOLDS);
        AUTO(profile) profile = profile_new(owner, &wait->when, 1);
        link.blamed_ns = blamed_ns;
        link.finding = finding_of_cause(history, profile, NULL, CAUSE_LOCK);
        g_array_append_val(chain, link);
    }
    return NULL;
}
