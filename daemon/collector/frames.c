#include "collector/frames.h"

#define ORPHANS_MAX 64

/* The latest frames of threads that exited. */
static struct span orphans[ORPHANS_MAX];
static _Atomic uint32_t orphans_made;
static _Atomic uint32_t orphans_generation;

static struct span *find(struct span *spans, size_t count, const struct name *name, uint64_t id) {
    for (struct span *span = spans; span < spans + count; span++)
        if (span_begin_ns(span) && span->name == name->offset &&
            (!id || !span->id || id == span->id))
            return span;
    return NULL;
}

struct span *frame_make_room(struct thread *thread, const struct name *name, uint64_t now_ns) {
    struct span *earlier = find(thread->frames, CHANNEL_OPEN_FRAMES, name, 0);
    if (earlier) {
        bool counts = earlier->state == SPAN_RUNNING && control_collects(thread);
        span_end(earlier, counts ? now_ns : SPAN_DISCARD);
    }
    for (size_t i = 0; i < CHANNEL_OPEN_FRAMES; i++)
        if (span_is_free(&thread->frames[i])) {
            thread->nests_frames |= i > 0;
            return &thread->frames[i];
        }
    thread->refused_frames++;
    writer_refuse();
    return NULL;
}

/* The caller's own pause has no say over another thread's frame. */
static bool end_among(struct span *spans, size_t count, const struct name *name, uint64_t id) {
    struct span *span = find(spans, count, name, id);
    uint64_t begin_ns = span ? span_begin_ns(span) : 0;
    return begin_ns && span->name == name->offset &&
           span_end_foreign(span, begin_ns,
                            atomic_load(&control_stopped) ? SPAN_DISCARD : monotonic_ns());
}

static bool end_in_slot(uint32_t slot, const struct name *name, uint64_t id) {
    struct thread *owner = thread_at(slot);
    return owner && end_among(owner->frames, CHANNEL_OPEN_FRAMES, name, id);
}

static void end_elsewhere(struct name *name, uint64_t id) {
    if (end_in_slot(atomic_load(&name->last_opener), name, id))
        return;
    uint32_t used = threads_used();
    for (uint32_t slot = 0; slot < used; slot++)
        if (end_in_slot(slot, name, id))
            return;
    if (atomic_load(&orphans_generation) == writer_generation())
        end_among(orphans, ORPHANS_MAX, name, id);
}

void frame_take_over(struct name *name) {
    struct thread *thread = thread_self(FOR_FRAMES);
    uint32_t slot = atomic_load(&name->last_opener);
    if (thread && slot != thread->slot)
        end_in_slot(slot, name, 0);
}

void frame_find_and_end(struct thread *thread, struct name *name, uint64_t id) {
    if (!atomic_load_explicit(&name->ended_as_frame, memory_order_relaxed))
        atomic_store(&name->ended_as_frame, true);
    struct span *span = find(thread->frames, CHANNEL_OPEN_FRAMES, name, id);
    if (span)
        span_end(span, control_end_ns(thread));
    else if (thread->refused_frames)
        thread->refused_frames--;
    else
        end_elsewhere(name, id);
}

void frame_submit(const struct name *name, uint64_t begin_ns, uint64_t end_ns) {
    struct thread *thread = control_collecting_thread(FOR_FRAMES);
    if (!thread)
        return;
    uint64_t now_ns = monotonic_ns();
    struct span span = {.name = name->offset, .tid = thread->tid, .kind = SPAN_OF_FRAME};
    span_publish(&span, begin_ns, end_ns < now_ns ? end_ns : now_ns);
}

static void add_orphan(const struct span *span, uint64_t begin_ns) {
    /* A child process forgets the orphans of its parent. */
    if (atomic_exchange(&orphans_generation, writer_generation()) != writer_generation())
        for (size_t i = 0; i < ORPHANS_MAX; i++)
            atomic_store(&orphans[i].begin_ns, 0);
    struct span *orphan = &orphans[atomic_fetch_add(&orphans_made, 1) % ORPHANS_MAX];
    atomic_store(&orphan->begin_ns, 0);
    orphan->id = span->id;
    orphan->name = span->name;
    orphan->tid = span->tid;
    span_start(orphan, begin_ns);
}

void frames_leave_behind(struct thread *thread) {
    for (size_t i = 0; i < CHANNEL_OPEN_FRAMES; i++) {
        struct span *span = &thread->frames[i];
        uint64_t begin_ns = atomic_exchange(&span->begin_ns, 0);
        if (begin_ns && span->state == SPAN_RUNNING)
            add_orphan(span, begin_ns);
        span_hide(span);
    }
}
