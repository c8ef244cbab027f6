#include "collector/span.h"

bool span_end_foreign(struct span *span, uint64_t begin_ns, uint64_t end_ns) {
    /* Its thread may reuse the entry as soon as it is free. */
    struct span copy = *span;
    if (!atomic_compare_exchange_strong(&span->begin_ns, &begin_ns, 0))
        return false;
    span_publish(&copy, begin_ns, end_ns);
    if (copy.shown)
        atomic_compare_exchange_strong(&copy.shown->begin_ns, &begin_ns, 0);
    return true;
}

void span_suspend(struct span *span, uint64_t now_ns) {
    uint64_t begin_ns = span_begin_ns(span);
    if (!begin_ns || span->is_held || span->state != SPAN_RUNNING)
        return;
    span_publish(span, begin_ns, now_ns);
    span->state = SPAN_SUSPENDED;
    span_hide(span);
}

void span_resume(struct span *span, uint64_t now_ns) {
    if (!span_begin_ns(span) || span->is_held || span->state != SPAN_SUSPENDED)
        return;
    span->state = SPAN_RUNNING;
    span_start(span, now_ns);
}

void span_inherit(struct span *span, uint32_t tid, uint64_t forked_ns) {
    uint64_t begin_ns = span_begin_ns(span);
    if (!begin_ns)
        return;
    span->tid = tid;
    span->shown = NULL;
    if (span->state == SPAN_RUNNING)
        span->state = SPAN_INHERITED;
    if (begin_ns < forked_ns)
        atomic_store(&span->begin_ns, forked_ns);
}
