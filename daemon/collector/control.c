#include "collector/control.h"

/* The process's state is one word, so that it changes without a lock. */
union state {
    uint64_t word;
    struct {
        uint32_t pushed_kinds; /* a stack of bits; 1 for a push that does not pause */
        uint16_t pushed_pauses;
        uint8_t paused;
        uint8_t detached;
    };
};

static _Atomic uint64_t process_state;
static _Atomic uint64_t first_resume_ns;
_Atomic uint32_t control_stopped;

static bool is_stopped(union state state) {
    return state.pushed_pauses || state.paused || state.detached;
}

static bool pop_resumes(union state state) {
    return !(state.pushed_kinds & 1);
}

static union state popped(union state state) {
    /* Advisor's users start paused, and resume with a pop that has no push. */
    if (pop_resumes(state) && state.pushed_pauses)
        state.pushed_pauses--;
    else if (pop_resumes(state))
        state.paused = false;
    state.pushed_kinds >>= 1;
    return state;
}

static union state changed(union state state, enum control_request request) {
    if (request == CONTROL_POP)
        return popped(state);
    if (request == CONTROL_PAUSE || request == CONTROL_RESUME)
        state.paused = request == CONTROL_PAUSE;
    if (request == CONTROL_DETACH)
        state.detached = true;
    if (request == CONTROL_PUSH_PAUSE || request == CONTROL_PUSH_NOTHING)
        state.pushed_kinds = state.pushed_kinds << 1 | (request == CONTROL_PUSH_NOTHING);
    if (request == CONTROL_PUSH_PAUSE && state.pushed_pauses < UINT16_MAX)
        state.pushed_pauses++;
    return state;
}

static enum channel_state channel_state_of(union state state, uint64_t resumed_ns) {
    if (state.detached)
        return CHANNEL_DETACHED;
    if (is_stopped(state))
        return CHANNEL_PAUSED;
    return resumed_ns ? CHANNEL_RESUMED : CHANNEL_UNSAID;
}

/* Repeats if another thread changed the state meanwhile, whose copy this may have overwritten. */
void control_publish(void) {
    union state state;
    uint64_t resumed_ns;
    do {
        state.word = atomic_load(&process_state);
        resumed_ns = atomic_load(&first_resume_ns);
        atomic_store_explicit(&control_stopped, is_stopped(state), memory_order_relaxed);
        atomic_store_explicit(&writer_channel->first_resume_ns, resumed_ns, memory_order_relaxed);
        atomic_store(&writer_channel->state, channel_state_of(state, resumed_ns));
    } while (state.word != atomic_load(&process_state) ||
             resumed_ns != atomic_load(&first_resume_ns));
}

static void change_process(enum control_request request) {
    union state before = {.word = atomic_load(&process_state)};
    union state after;
    do
        after = changed(before, request);
    while (!atomic_compare_exchange_weak(&process_state, &before.word, after.word));

    bool resumes = request == CONTROL_RESUME || (request == CONTROL_POP && pop_resumes(before));
    uint64_t never = 0;
    if (resumes && !is_stopped(after) && !atomic_load(&first_resume_ns))
        atomic_compare_exchange_strong(&first_resume_ns, &never, monotonic_ns());
    if (writer_generation())
        control_publish();
}

static void change_thread(struct thread *thread, enum control_request request) {
    if (request == CONTROL_RESUME_THREAD)
        thread->muting &= (uint8_t)~THREAD_PAUSED;
    else
        thread->muting |= request == CONTROL_PAUSE_THREAD ? THREAD_PAUSED : THREAD_IGNORED;
    atomic_store_explicit(&thread->shared->muted, thread->muting, memory_order_release);
}

/* Inner spans come first, and the clock is read only if one is open. */
static void change_open_spans(struct thread *thread, void (*change)(struct span *, uint64_t)) {
    const struct {
        struct span *spans;
        uint32_t count;
    } lists[] = {
        {thread->loose, atomic_load(&thread->loose_used)},
        {thread->nested,
         thread->task_depth < NESTED_TASKS_MAX ? thread->task_depth : NESTED_TASKS_MAX},
        {thread->frames, CHANNEL_OPEN_FRAMES},
    };
    uint64_t now_ns = 0;
    for (size_t list = 0; list < sizeof lists / sizeof *lists; list++)
        for (uint32_t i = lists[list].count; i-- > 0;) {
            if (!span_begin_ns(&lists[list].spans[i]))
                continue;
            now_ns = now_ns ? now_ns : monotonic_ns();
            change(&lists[list].spans[i], now_ns);
        }
}

void control_request(enum control_request request) {
    struct thread *thread = thread_self(FOR_FRAMES);
    bool collected = thread && control_collects(thread);
    if (request < CONTROL_PAUSE_THREAD)
        change_process(request);
    else if (thread)
        change_thread(thread, request);
    if (thread && collected != control_collects(thread))
        change_open_spans(thread, collected ? span_suspend : span_resume);
}
