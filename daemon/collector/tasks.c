#include "collector/tasks.h"

#include "collector/control.h"
#include "collector/notes.h"

/* The channel shows the outermost nested tasks, and after them the first loose ones. */
#define NESTED_SHOWN 7
#define LOOSE_SHOWN (CHANNEL_OPEN_TASKS - NESTED_SHOWN)

static void start(struct thread *thread, struct span *span, const struct name *name,
                  uint64_t time_ns) {
    span->name = name->offset;
    span->tid = thread->tid;
    span->state = (uint8_t)control_span_state(thread);
    span_start(span, time_ns == TASK_NOW ? monotonic_ns() : time_ns);
}

static uint64_t end_time(const struct thread *thread, uint64_t time_ns) {
    return time_ns == TASK_NOW || !control_collects(thread) ? control_end_ns(thread) : time_ns;
}

void task_push(const struct name *name, uint64_t time_ns) {
    struct thread *thread = thread_self(FOR_DETAIL);
    if (!thread)
        return;
    uint32_t depth = thread->task_depth++;
    /* A signal handler's tasks must land above this one. */
    atomic_signal_fence(memory_order_seq_cst);
    if (depth >= NESTED_TASKS_MAX) {
        writer_refuse();
        return;
    }
    struct span *span = &thread->nested[depth];
    span->kind = SPAN_OF_TASK;
    span->depth = (uint16_t)depth;
    span->shown =
        depth < NESTED_SHOWN && time_ns == TASK_NOW ? &thread->shared->tasks[depth] : NULL;
    start(thread, span, name, time_ns);
}

void task_pop(uint64_t time_ns) {
    struct thread *thread = thread_self(FOR_DETAIL);
    if (!thread || !thread->task_depth)
        return;
    uint32_t depth = thread->task_depth - 1;
    if (depth < NESTED_TASKS_MAX)
        span_end(&thread->nested[depth], end_time(thread, time_ns));
    atomic_signal_fence(memory_order_seq_cst);
    thread->task_depth = depth;
}

static struct span *find_loose(struct thread *thread, enum span_kind kind, uint64_t id) {
    struct span *end = thread->loose + atomic_load(&thread->loose_used);
    for (struct span *span = thread->loose; span < end; span++)
        if (span_begin_ns(span) && span->id == id && span->kind == kind)
            return span;
    return NULL;
}

/* A free entry, or else that of the oldest event, which may well never end. */
static struct span *find_room(struct thread *thread) {
    struct span *oldest = NULL;
    for (struct span *span = thread->loose; span < thread->loose + LOOSE_TASKS_MAX; span++) {
        if (span_is_free(span))
            return span;
        if (span->kind == SPAN_OF_EVENT && !span->is_held &&
            (!oldest || span_begin_ns(span) < span_begin_ns(oldest)))
            oldest = span;
    }
    return oldest;
}

static void begin_loose(enum span_kind kind, uint64_t id, const struct name *name, uint64_t time_ns,
                        bool shown) {
    struct thread *thread = thread_self(FOR_DETAIL);
    if (!thread)
        return;
    struct span *span = find_loose(thread, kind, id);
    if (!span)
        span = find_room(thread);
    if (!span) {
        writer_refuse();
        return;
    }
    if (span_begin_ns(span))
        span_end(span, SPAN_DISCARD);
    span_hold(span);
    uint32_t index = (uint32_t)(span - thread->loose);
    if (index >= atomic_load(&thread->loose_used))
        atomic_store(&thread->loose_used, index + 1);
    span->id = id;
    span->kind = (uint8_t)kind;
    span->depth =
        (uint16_t)(thread->task_depth < NESTED_TASKS_MAX ? thread->task_depth : NESTED_TASKS_MAX);
    span->shown =
        shown && index < LOOSE_SHOWN ? &thread->shared->tasks[NESTED_SHOWN + index] : NULL;
    start(thread, span, name, time_ns);
}

void task_begin_loose(enum span_kind kind, uint64_t id, const struct name *name, uint64_t time_ns) {
    begin_loose(kind, id, name, time_ns, time_ns == TASK_NOW);
}

static void end_elsewhere(enum span_kind kind, uint64_t id, uint64_t end_ns) {
    uint32_t used = threads_used();
    for (uint32_t slot = 0; slot < used; slot++) {
        struct thread *owner = thread_at(slot);
        struct span *span = owner ? find_loose(owner, kind, id) : NULL;
        uint64_t begin_ns = span ? span_begin_ns(span) : 0;
        if (begin_ns && span->id == id && span_end_foreign(span, begin_ns, end_ns))
            return;
    }
}

void task_end_loose(enum span_kind kind, uint64_t id, uint64_t time_ns) {
    struct thread *thread = thread_self(FOR_DETAIL);
    if (!thread)
        return;
    struct span *span = find_loose(thread, kind, id);
    if (span)
        span_end(span, end_time(thread, time_ns));
    else if (id && kind != SPAN_OF_EVENT)
        end_elsewhere(kind, id, end_time(thread, time_ns));
}

void task_start_event(struct name *name) {
    bool has_ends = atomic_load_explicit(&name->ended_as_event, memory_order_relaxed);
    if (!has_ends)
        note_marker(name);
    begin_loose(SPAN_OF_EVENT, name->offset, name, TASK_NOW, has_ends);
}

void task_end_event(struct name *name) {
    if (!atomic_load_explicit(&name->ended_as_event, memory_order_relaxed))
        atomic_store(&name->ended_as_event, true);
    task_end_loose(SPAN_OF_EVENT, name->offset, TASK_NOW);
}

void tasks_discard(struct thread *thread) {
    for (uint32_t i = 0; i < thread->task_depth && i < NESTED_TASKS_MAX; i++)
        span_end(&thread->nested[i], SPAN_DISCARD);
    for (uint32_t i = 0; i < atomic_load(&thread->loose_used); i++)
        span_end(&thread->loose[i], SPAN_DISCARD);
}
