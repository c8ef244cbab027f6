#include "collector/threads.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "collector/frames.h"
#include "collector/names.h"
#include "collector/tasks.h"
#include "common/clock.h"

#define SLOTS_KEPT_FOR_FRAMES 64

struct thread *_Atomic thread_cache[1 << THREAD_CACHE_BITS];

static pthread_key_t thread_key;
static struct thread *threads;
/* A slot is taken while this holds the current generation, so a fork frees them all. */
static _Atomic uint32_t owners[CHANNEL_THREADS];
static _Atomic uint32_t slots_used;
/* A search that failed is not repeated until this changes, at an exit or a fork. */
static _Atomic uint32_t departures = 1;
static _Atomic uint64_t failed_search[FOR_FRAMES + 1];
static uint64_t forked_ns;
/* In a child, the slot of the thread that forked. It is kept for that thread. */
static struct thread *forker;
/* Stands in for a thread that has given up its slot, while its other destructors run. */
static struct thread departed;

static void raise_to(_Atomic uint32_t *value, uint32_t least) {
    uint32_t seen = atomic_load(value);
    while (seen < least && !atomic_compare_exchange_weak(value, &seen, least))
        continue;
}

static bool claim(uint32_t slot, uint32_t generation) {
    uint32_t owner = atomic_load_explicit(&owners[slot], memory_order_relaxed);
    return owner != generation && atomic_compare_exchange_strong(&owners[slot], &owner, generation);
}

static struct thread *claim_lowest(enum thread_need need, uint32_t generation) {
    uint64_t search = (uint64_t)generation << 32 | atomic_load(&departures);
    if (atomic_load(&failed_search[need]) == search)
        return NULL;
    uint32_t limit = CHANNEL_THREADS - (need == FOR_FRAMES ? 0 : SLOTS_KEPT_FOR_FRAMES);
    for (uint32_t slot = 0; slot < limit; slot++) {
        struct thread *thread = &threads[slot];
        if (thread == forker || !claim(slot, generation))
            continue;
        /* The spans of a thread that exited are gone already; those of a parent's are not. */
        memset(thread, 0, thread->generation ? sizeof *thread : offsetof(struct thread, frames));
        thread->slot = (uint16_t)slot;
        return thread;
    }
    atomic_store(&failed_search[need], search);
    return NULL;
}

static void inherit_spans(struct span *spans, size_t count, uint32_t tid) {
    for (size_t i = 0; i < count; i++)
        span_inherit(&spans[i], tid, forked_ns);
}

/* The thread that forked goes on in the child, with what it had open. */
static struct thread *claim_again(struct thread *thread, uint32_t generation) {
    if (!thread || !claim(thread->slot, generation))
        return NULL;
    uint32_t tid = writer_tid();
    inherit_spans(thread->frames, CHANNEL_OPEN_FRAMES, tid);
    inherit_spans(thread->nested, NESTED_TASKS_MAX, tid);
    inherit_spans(thread->loose, LOOSE_TASKS_MAX, tid);
    return thread;
}

static void occupy(struct thread *thread, uint32_t generation) {
    thread->tid = writer_tid();
    thread->shared = &writer_channel->threads[thread->slot];
    for (size_t i = 0; i < CHANNEL_OPEN_FRAMES; i++) {
        thread->frames[i].shown = &thread->shared->frames[i];
        thread->frames[i].tid = thread->tid;
    }
    thread->generation = generation;
    atomic_signal_fence(memory_order_seq_cst);
    thread->pointer = __builtin_thread_pointer();
    atomic_store(&thread->shared->muted, thread->muting);
    atomic_store(&thread->shared->name, thread->name);
    atomic_store(&thread->shared->tid, thread->tid);
    raise_to(&slots_used, thread->slot + 1U);
    raise_to(&writer_channel->threads_used, thread->slot + 1U);
}

static void vacate(struct thread *thread) {
    frames_leave_behind(thread);
    tasks_discard(thread);
    atomic_store(&thread->shared->tid, 0);
    thread->pointer = NULL;
    thread->generation = 0;
    atomic_store(&owners[thread->slot], 0);
    atomic_fetch_add(&departures, 1);
}

static bool remember(struct thread *thread) {
    int saved_errno = errno;
    bool stored = pthread_setspecific(thread_key, thread) == 0;
    errno = saved_errno;
    return stored;
}

static struct thread *find_or_enrol(enum thread_need need) {
    uint32_t generation = writer_open();
    if (!generation)
        return NULL;
    struct thread *thread = pthread_getspecific(thread_key);
    if (thread == &departed)
        return NULL;
    if (thread_is_callers(thread))
        return thread;
    thread = claim_again(thread, generation);
    if (!thread)
        thread = claim_lowest(need, generation);
    if (!thread) {
        writer_refuse();
        return NULL;
    }
    occupy(thread, generation);
    if (remember(thread))
        return thread;
    vacate(thread);
    return NULL;
}

struct thread *thread_find_or_enrol(enum thread_need need) {
    struct thread *thread = find_or_enrol(need);
    if (thread)
        atomic_store_explicit(thread_cache_entry(), thread, memory_order_release);
    return thread;
}

static void on_thread_exit(void *value) {
    struct thread *thread = value;
    remember(&departed);
    if (thread_is_callers(thread))
        vacate(thread);
}

static void on_fork_in_child(void) {
    forked_ns = monotonic_ns();
    forker = pthread_getspecific(thread_key);
}

uint32_t threads_used(void) {
    return atomic_load(&slots_used);
}

struct thread *thread_at(uint32_t slot) {
    uint32_t generation = writer_generation();
    bool taken = atomic_load(&owners[slot]) == generation && threads[slot].generation == generation;
    return taken ? &threads[slot] : NULL;
}

void thread_set_name(const char *text) {
    struct thread *thread = thread_self(FOR_DETAIL);
    if (!thread)
        return;
    thread->name = name_of_thread(text)->offset;
    atomic_store(&thread->shared->name, thread->name);
}

/* The slots are mapped rather than static, so that a shortage of memory cannot fail the load. */
__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    threads = mmap(NULL, CHANNEL_THREADS * sizeof *threads, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (threads != MAP_FAILED && pthread_key_create(&thread_key, on_thread_exit) == 0 &&
        pthread_atfork(NULL, NULL, on_fork_in_child) == 0) {
        madvise(threads, CHANNEL_THREADS * sizeof *threads, MADV_NOHUGEPAGE);
        writer_start();
    }
    errno = saved_errno;
}
