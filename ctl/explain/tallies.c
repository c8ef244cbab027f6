/* The layer of time that only a thread's counters account for. */
#include "common/clock.h"
#include "explain/layers.h"

/* Time that the counters show and no segment has been given yet. */
struct owed {
    uint64_t running_ns;
    uint64_t runnable_ns;
};

/* Cuts at the spike's ends, so that the spike gets its share of each state. */
static void add_gap(GArray *gaps, struct interval gap, const struct window_info *info) {
    const struct interval zones[] = {
        {0, info->begin_ns}, {info->begin_ns, info->end_ns}, {info->end_ns, UINT64_MAX}};
    for (size_t i = 0; i < G_N_ELEMENTS(zones); i++) {
        struct interval part = interval_common(gap, zones[i]);
        if (interval_ns(part) > 0)
            g_array_append_val(gaps, part);
    }
}

/* Lists the gaps in `when`, and takes what its segments already show off `owed`. */
static void find_gaps(const struct timeline *timeline, struct interval when,
                      const struct window_info *info, GArray *gaps, struct owed *owed) {
    uint64_t now_ns = when.begin_ns;
    for (guint i = timeline_seek(timeline, now_ns); i < timeline->segments->len; i++) {
        const struct segment *segment = segment_at(timeline->segments, i);
        struct interval part = interval_common(segment->when, when);
        if (interval_ns(part) == 0)
            break;
        if (segment->state == STATE_RUNNING)
            owed->running_ns = minus_or_zero(owed->running_ns, interval_ns(part));
        if (segment->state == STATE_RUNNABLE)
            owed->runnable_ns = minus_or_zero(owed->runnable_ns, interval_ns(part));
        add_gap(gaps, (struct interval){now_ns, part.begin_ns}, info);
        now_ns = part.end_ns;
    }
    add_gap(gaps, (struct interval){now_ns, when.end_ns}, info);
}

/* Takes up to `wanted_ns` from the start of the gap, and returns how much that was. */
static uint64_t fill(GArray *layer, struct interval *gap, double wanted_ns, enum thread_state state,
                     enum cause cause) {
    uint64_t ns = wanted_ns < (double)interval_ns(*gap) ? (uint64_t)wanted_ns : interval_ns(*gap);
    struct segment segment = {{gap->begin_ns, gap->begin_ns + ns}, state, cause, .estimated = true};
    g_array_append_val(layer, segment);
    gap->begin_ns += ns;
    return ns;
}

static void fill_gaps(GArray *layer, const GArray *gaps, struct owed *owed, bool counts_runnable) {
    double open_ns = 0;
    for (guint i = 0; i < gaps->len; i++)
        open_ns += (double)interval_ns(g_array_index(gaps, struct interval, i));

    double running_ns = (double)owed->running_ns;
    double runnable_ns = (double)owed->runnable_ns;
    for (guint i = 0; i < gaps->len; i++) {
        struct interval gap = g_array_index(gaps, struct interval, i);
        double share = (double)interval_ns(gap) / open_ns;
        uint64_t ran_ns = fill(layer, &gap, running_ns * share, STATE_RUNNING, CAUSE_COMPUTE);
        uint64_t queued_ns =
            fill(layer, &gap, runnable_ns * share, STATE_RUNNABLE, CAUSE_PREEMPTED);
        owed->running_ns = minus_or_zero(owed->running_ns, ran_ns);
        owed->runnable_ns = minus_or_zero(owed->runnable_ns, queued_ns);
        if (counts_runnable)
            fill(layer, &gap, (double)interval_ns(gap), STATE_BLOCKED, CAUSE_UNKNOWN);
    }
}

/* The kernel adds to the counters late: at a tick, or when a wait for a CPU ends. So this goes
 * backwards, and what does not fit between two readings belongs before them. */
void timeline_add_tallies(struct timeline *timeline, const struct window_info *info) {
    g_autoptr(GArray) layer = segments_new();
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(struct interval));
    const struct record_tally *later = NULL;
    struct owed owed = {0};
    for (guint i = timeline->records->len; i-- > 0;) {
        const struct record_tally *tally = timeline->records->pdata[i];
        if (tally->head.type != RECORD_TALLY)
            continue;
        if (later) {
            bool counts_runnable =
                tally->runnable_ns != UINT64_MAX && later->runnable_ns != UINT64_MAX;
            owed.running_ns += minus_or_zero(later->running_ns, tally->running_ns);
            if (counts_runnable)
                owed.runnable_ns += minus_or_zero(later->runnable_ns, tally->runnable_ns);
            g_array_set_size(gaps, 0);
            find_gaps(timeline, (struct interval){tally->head.time_ns, later->head.time_ns}, info,
                      gaps, &owed);
            fill_gaps(layer, gaps, &owed, counts_runnable);
        }
        later = tally;
    }
    segments_underlay(timeline->segments, layer);
}
