/* The layers of time on a CPU. */
#include "common/clock.h"
#include "explain/clues.h"
#include "explain/layers.h"

/* How much running time on each side a mere sighting may stand for. */
#define SIGHTING_REACH_NS MILLISECOND_NS

static void add_run(GArray *layer, uint64_t begin_ns, uint64_t end_ns) {
    struct segment run = {{begin_ns, end_ns}, STATE_RUNNING, CAUSE_COMPUTE, .evidence = NULL};
    if (begin_ns != 0)
        g_array_append_val(layer, run);
}

void timeline_add_runs(struct timeline *timeline, const GPtrArray *wakes_by_it) {
    g_autoptr(GArray) proven = segments_new();
    g_autoptr(GArray) sampled = segments_new();
    for (guint i = 0; i < timeline->records->len; i++) {
        const struct record *record = timeline->records->pdata[i];
        const struct record_wait *wait = (const struct record_wait *)record;
        const struct record_sample *sample = (const struct record_sample *)record;
        if (record->type == RECORD_WAIT)
            add_run(proven, wait->on_ns, MIN(wait->off_ns, record->time_ns));
        else if (record->type == RECORD_SAMPLE && sample->on_ns == 0)
            add_run(sampled, minus_or_zero(record->time_ns, sample->period_ns), record->time_ns);
        else if (record->type == RECORD_SAMPLE || record->type == RECORD_EXIT)
            add_run(proven, record_begin_ns(record), record->time_ns);
    }
    for (guint i = 0; wakes_by_it && i < wakes_by_it->len; i++) {
        const struct record_wake *wake = wakes_by_it->pdata[i];
        add_run(proven, wake->waker_on_ns, wake->head.time_ns);
    }
    segments_underlay(timeline->segments, proven);
    segments_underlay(timeline->segments, sampled);
}

/* The stretches of a run in which ticks were due and did not come. */
static void find_silences(GArray *silences, const GPtrArray *samples, struct interval run) {
    uint64_t from_ns = run.begin_ns;
    for (guint i = 0; i <= samples->len; i++) {
        const struct record_sample *sample = i < samples->len ? samples->pdata[i] : NULL;
        uint64_t to_ns = sample ? MIN(sample->head.time_ns, run.end_ns) : run.end_ns;
        struct interval silence = {from_ns, minus_or_zero(to_ns, sample ? sample->period_ns : 0)};
        if (interval_ns(silence) > 0)
            g_array_append_val(silences, silence);
        from_ns = MAX(from_ns, to_ns);
    }
}

/* The kernel gives only a run's total. A stolen CPU takes no ticks, so it lies in the silences. */
static void add_stolen_time(GArray *layer, const struct record_wait *wait,
                            const GPtrArray *samples) {
    g_autoptr(GArray) silences = g_array_new(FALSE, FALSE, sizeof(struct interval));
    find_silences(silences, samples,
                  (struct interval){wait->on_ns, MIN(wait->off_ns, wait->head.time_ns)});
    double silent_ns = 0;
    for (guint i = 0; i < silences->len; i++)
        silent_ns += (double)interval_ns(g_array_index(silences, struct interval, i));

    for (guint i = 0; i < silences->len; i++) {
        struct interval when = g_array_index(silences, struct interval, i);
        double kept = MAX(0, 1 - (double)wait->stolen_ns / silent_ns);
        uint64_t margin_ns = (uint64_t)((double)interval_ns(when) * kept / 2);
        struct segment stolen = {{when.begin_ns + margin_ns, when.end_ns - margin_ns},
                                 STATE_RUNNABLE,
                                 CAUSE_STEAL,
                                 .estimated = true};
        g_array_append_val(layer, stolen);
    }
}

void timeline_add_steal(struct timeline *timeline) {
    g_autoptr(GArray) layer = segments_new();
    g_autoptr(GPtrArray) samples = g_ptr_array_new();
    for (guint i = 0; i < timeline->records->len; i++) {
        struct record *record = timeline->records->pdata[i];
        const struct record_wait *wait = (const struct record_wait *)record;
        if (record->type == RECORD_SAMPLE)
            g_ptr_array_add(samples, record);
        if (record->type != RECORD_WAIT)
            continue;
        if (wait->on_ns != 0 && wait->stolen_ns >= LONG_WAIT_NS)
            add_stolen_time(layer, wait, samples);
        g_ptr_array_set_size(samples, 0);
    }
    segments_underlay(timeline->segments, layer);
}

/* A sample's claim, on a clock that advances only while the thread runs. So a thread that runs in
 * many short bursts still has each sample stand for a whole period. */
struct claim {
    const struct record_sample *sample;
    uint64_t at_ns;
    struct interval reach;
};

static GArray *claims_of(const struct timeline *timeline) {
    GArray *claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
    uint64_t clock_ns = 0;
    guint next = 0;
    for (guint i = 0; i < timeline->records->len; i++) {
        const struct record_sample *sample = timeline->records->pdata[i];
        if (sample->head.type != RECORD_SAMPLE)
            continue;
        uint64_t partial_ns = 0;
        for (; next < timeline->segments->len; next++) {
            const struct segment *segment = segment_at(timeline->segments, next);
            bool runs = segment->state == STATE_RUNNING;
            if (segment->when.end_ns > sample->head.time_ns) {
                partial_ns = runs ? minus_or_zero(sample->head.time_ns, segment->when.begin_ns) : 0;
                break;
            }
            clock_ns += runs ? interval_ns(segment->when) : 0;
        }

        uint64_t reach_ns = sample->period_ns ? 2 * (uint64_t)sample->period_ns : SIGHTING_REACH_NS;
        uint64_t at_ns = clock_ns + partial_ns;
        struct claim claim = {sample, at_ns, {minus_or_zero(at_ns, reach_ns), at_ns + reach_ns}};
        struct claim *last =
            claims->len ? &g_array_index(claims, struct claim, claims->len - 1) : NULL;
        if (last && last->reach.end_ns > claim.reach.begin_ns) {
            uint64_t border_ns = last->at_ns + (at_ns - last->at_ns) / 2;
            last->reach.end_ns = MIN(last->reach.end_ns, border_ns);
            claim.reach.begin_ns = MAX(claim.reach.begin_ns, border_ns);
        }
        g_array_append_val(claims, claim);
    }
    return claims;
}

static void append_piece(GArray *segments, struct segment piece) {
    struct segment *last = segments->len ? segment_at(segments, segments->len - 1) : NULL;
    if (last && last->state == STATE_RUNNING && last->when.end_ns == piece.when.begin_ns &&
        last->evidence == piece.evidence && last->estimated == piece.estimated)
        last->when.end_ns = piece.when.end_ns;
    else
        g_array_append_val(segments, piece);
}

struct splitter {
    const struct history *history;
    GArray *claims;
    guint next_claim;
    uint64_t clock_ns;
    GArray *segments;
};

static void split_run(struct splitter *splitter, struct segment run) {
    while (interval_ns(run.when) > 0) {
        const struct claim *claim = NULL;
        for (; !claim && splitter->next_claim < splitter->claims->len; splitter->next_claim++) {
            claim = &g_array_index(splitter->claims, struct claim, splitter->next_claim);
            if (claim->reach.end_ns > splitter->clock_ns)
                break;
            claim = NULL;
        }

        struct segment piece = run;
        uint64_t length_ns = interval_ns(run.when);
        if (claim && claim->reach.begin_ns > splitter->clock_ns) {
            length_ns = MIN(length_ns, claim->reach.begin_ns - splitter->clock_ns);
        } else if (claim) {
            length_ns = MIN(length_ns, claim->reach.end_ns - splitter->clock_ns);
            piece.evidence = &claim->sample->head;
            piece.stack = usable_stack(splitter->history->snapshot, piece.evidence);
            piece.cause = clues_sample_cause(splitter->history->clues, claim->sample);
        }
        run.when.begin_ns += length_ns;
        piece.when.end_ns = run.when.begin_ns;
        splitter->clock_ns += length_ns;
        append_piece(splitter->segments, piece);
    }
}

void timeline_apply_samples(struct timeline *timeline, const struct history *history) {
    g_autoptr(GArray) claims = claims_of(timeline);
    g_autoptr(GArray) whole = timeline->segments;
    struct splitter splitter = {.history = history, .claims = claims, .segments = segments_new()};
    for (guint i = 0; i < whole->len; i++) {
        if (segment_at(whole, i)->state == STATE_RUNNING)
            split_run(&splitter, *segment_at(whole, i));
        else
            g_array_append_vals(splitter.segments, segment_at(whole, i), 1);
    }
    timeline->segments = splitter.segments;
}
