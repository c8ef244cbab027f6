#include "trigger/spikes.h"

#include "common/clock.h"
#include "common/foreach.h"

struct spikes {
    GPtrArray *list;
};

struct spikes *spikes_new(void) {
    struct spikes *spikes = g_new(struct spikes, 1);
    spikes->list = g_ptr_array_new_with_free_func(g_free);
    return spikes;
}

void spikes_free(struct spikes *spikes) {
    if (!spikes)
        return;
    g_ptr_array_unref(spikes->list);
    g_free(spikes);
}

const GPtrArray *spikes_list(const struct spikes *spikes) {
    return spikes->list;
}

static uint64_t length_of(const struct record_span *span) {
    return span->head.time_ns - span->begin_ns;
}

bool span_is_spike(const struct record_span *span, uint64_t threshold_ns, uint64_t hang_after_ns) {
    if ((span->flags & SPAN_ABANDONED) || length_of(span) < threshold_ns)
        return false;
    return !(span->flags & SPAN_OPEN) || length_of(span) >= hang_after_ns;
}

static bool is_same_span(const struct spike *spike, const struct record_span *span) {
    return spike->tid == span->head.tid && spike->trigger == span->trigger &&
           spike->begin_ns == span->begin_ns;
}

static uint64_t overlap_ns(const struct spike *spike, const struct record_span *span) {
    bool both_starve = spike->trigger == TRIGGER_STARVED && span->trigger == TRIGGER_STARVED;
    if (spike->pid != span->head.pid || (spike->tid != span->head.tid && !both_starve))
        return 0;
    return minus_or_zero(MIN(spike->end_ns, span->head.time_ns),
                         MAX(spike->begin_ns, span->begin_ns));
}

static void take_span(struct spike *spike, const struct record_span *span, uint64_t threshold_ns,
                      uint64_t typical_ns) {
    spike->pid = span->head.pid;
    spike->tid = span->head.tid;
    spike->trigger = span->trigger;
    g_strlcpy(spike->name, span->name, sizeof spike->name);
    spike->begin_ns = span->begin_ns;
    spike->end_ns = span->head.time_ns;
    spike->threshold_ns = threshold_ns;
    spike->typical_ns = typical_ns;
    spike->ongoing = span->flags & SPAN_OPEN;
    spike->at_least = span->flags & SPAN_AT_LEAST;
    spike->noted_ns = MAX(spike->noted_ns, span->head.time_ns);
    spike->is_pending = !spike->is_suppressed;
}

/* A late notice that a span is open must not undo its end. */
static void continue_spike(struct spike *spike, const struct record_span *span) {
    spike->noted_ns = MAX(spike->noted_ns, span->head.time_ns);
    if (spike->ongoing && (!(span->flags & SPAN_OPEN) || spike->is_pending))
        take_span(spike, span, spike->threshold_ns, spike->typical_ns);
}

static void drop_one(struct spikes *spikes) {
    guint index = 0;
    while (index < spikes->list->len && ((struct spike *)spikes->list->pdata[index])->is_pending)
        index++;
    g_ptr_array_remove_index(spikes->list, index % spikes->list->len);
}

struct spike *spikes_note(struct spikes *spikes, const struct record_span *span,
                          uint64_t threshold_ns, uint64_t typical_ns) {
    struct spike *nearest = NULL;
    uint64_t covered_ns = 0;
    ARRAY_FOREACH (struct spike, spike, spikes->list) {
        if (is_same_span(spike, span)) {
            continue_spike(spike, span);
            return NULL;
        }
        uint64_t shared_ns = overlap_ns(spike, span);
        covered_ns += shared_ns;
        if (shared_ns > 0 && (!nearest || shared_ns > overlap_ns(nearest, span)))
            nearest = spike;
    }

    if (nearest) {
        nearest->noted_ns = MAX(nearest->noted_ns, span->head.time_ns);
        /* An enclosing span that was slow for reasons of its own is news. */
        bool is_news = !nearest->is_pending && !nearest->ongoing &&
                       minus_or_zero(length_of(span), covered_ns) >= threshold_ns;
        bool is_longer = length_of(span) > nearest->end_ns - nearest->begin_ns;
        if (nearest->is_pending && is_longer && nearest->ongoing == !!(span->flags & SPAN_OPEN))
            take_span(nearest, span, threshold_ns, typical_ns);
        if (!is_news)
            return NULL;
    }

    if (spikes->list->len >= SPIKES_REMEMBERED)
        drop_one(spikes);
    struct spike *spike = g_new0(struct spike, 1);
    take_span(spike, span, threshold_ns, typical_ns);
    g_ptr_array_add(spikes->list, spike);
    return spike;
}

void spikes_forget(struct spikes *spikes, uint64_t horizon_ns) {
    for (guint i = spikes->list->len; i-- > 0;) {
        const struct spike *spike = spikes->list->pdata[i];
        if (!spike->is_pending && spike->noted_ns < horizon_ns)
            g_ptr_array_remove_index(spikes->list, i);
    }
}
