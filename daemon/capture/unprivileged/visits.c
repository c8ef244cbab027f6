#include "capture/unprivileged/visits.h"

#include <fcntl.h>
#include <stdlib.h>

#include "capture/unprivileged/looks.h"
#include "capture/unprivileged/targets.h"
#include "common/clock.h"
#include "common/error.h"
#include "common/files.h"

/* Listing may take a hundredth of a thread's time for each process. */
#define LISTING_REST_FACTOR 99
/* These are read on the event loop. */
#define ADDED_PER_LISTING_MAX 128

struct visit {
    struct poller *poller;
    uint32_t pid;
    bool is_census;
    struct completion done;
    GArray *tids;
    GArray *threads; /* struct known_thread, for a census */
    uint64_t took_ns;

    struct stack_limits limits;
    bool reads_syscalls;
    size_t batch_bytes;
    guint next;
    GPtrArray *records;
};

static struct visit *visit_new(struct poller *poller, uint32_t pid, struct completion done) {
    struct visit *visit = g_new(struct visit, 1);
    *visit = (struct visit){
        .poller = poller,
        .pid = pid,
        .done = done,
        .batch_bytes = poller->request.buffer_bytes / 4,
        .tids = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .threads = g_array_new(FALSE, FALSE, sizeof(struct known_thread)),
    };
    return visit;
}

static void have_drained(const struct poller *poller) {
    if (!poller->is_closing)
        poller->request.sink.wake(poller->request.sink.user);
}

static void finish(struct visit *visit) {
    g_autoptr(GError) error = NULL;
    if (visit->poller->is_closing)
        error_set(&error, 0, "capture has ended");
    complete(&visit->done, NULL, error);
    g_array_unref(visit->tids);
    g_array_unref(visit->threads);
    g_free(visit);
}

static void list_threads(void *job) {
    struct visit *visit = job;
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    g_autofree char *path = g_strdup_printf("/proc/%u/task", visit->pid);
    g_autoptr(DIR) listing = folder_list_at(AT_FDCWD, path);
    for (const char *name = NULL; listing && (name = folder_next(listing));) {
        uint32_t tid = (uint32_t)strtoul(name, NULL, 10);
        struct known_thread thread;
        g_array_append_val(visit->tids, tid);
        if (visit->is_census && known_thread_read((struct task_id){visit->pid, tid}, &thread))
            g_array_append_val(visit->threads, thread);
    }
    visit->took_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

/* A listing can skip threads while others exit, so each difference is checked by itself. */
static void settle_thread(const struct visit *visit, struct target *target, uint32_t tid) {
    struct known_thread thread;
    if (known_thread_read((struct task_id){visit->pid, tid}, &thread))
        targets_note_thread(visit->poller, target, &thread, visit->is_census);
    else if (task_is_gone((struct task_id){visit->pid, tid}))
        targets_note_exit(visit->poller, target, tid);
}

static void apply_listing(const struct visit *visit, struct target *target) {
    unsigned added = 0;
    g_autoptr(GHashTable) unlisted = g_hash_table_new(NULL, NULL);
    TABLE_FOREACH (const struct known_thread, thread, target->threads)
        g_hash_table_add(unlisted, GUINT_TO_POINTER(thread->tid));
    for (guint i = 0; i < visit->threads->len; i++)
        targets_note_thread(visit->poller, target,
                            &g_array_index(visit->threads, struct known_thread, i), true);
    for (guint i = 0; i < visit->tids->len; i++) {
        uint32_t tid = g_array_index(visit->tids, uint32_t, i);
        g_hash_table_remove(unlisted, GUINT_TO_POINTER(tid));
        if (!target_thread(target, tid) && added++ < ADDED_PER_LISTING_MAX)
            settle_thread(visit, target, tid);
    }
    TABLE_FOREACH (void, tid, unlisted)
        settle_thread(visit, target, GPOINTER_TO_UINT(tid));
}

static void take_listing(void *job) {
    struct visit *visit = job;
    struct target *target = poller_target(visit->poller, visit->pid);
    if (target) {
        apply_listing(visit, target);
        target->is_listed = true;
        target->is_being_listed = false;
        if (!visit->is_census)
            target->next_listing_ns = monotonic_ns() + LISTING_REST_FACTOR * visit->took_ns;
    }
    if (visit->is_census)
        have_drained(visit->poller);
    finish(visit);
}

void visits_relist(struct poller *poller, struct target *target) {
    if (target->is_being_listed || monotonic_ns() < target->next_listing_ns)
        return;
    target->is_being_listed = true;
    worker_submit(poller->survey_worker, list_threads, take_listing,
                  visit_new(poller, target->pid, (struct completion){0}));
}

/* Returns the size of its record. */
static size_t inspect_thread(struct visit *visit, struct task_id id) {
    struct task_counters counters;
    struct task_stat stat;
    struct glance glance;
    struct wait_memory memory;
    if (!task_read_counters(id, &counters) || !task_read_stat(id, &stat) ||
        !glance_take(id, &counters, &stat, visit->reads_syscalls, &glance) ||
        !glance_read_memory(id, &glance, visit->limits, &memory))
        return 0;
    struct record_wait *wait =
        outbox_add_wait(visit->records, id, monotonic_ns(), &glance, &memory);
    wait->off_ns = glance.time_ns;
    wait->flags = WAIT_POLLED | WAIT_ONGOING;
    g_free(memory.stack);
    return wait->head.size;
}

static void inspect_batch(void *job) {
    struct visit *visit = job;
    visit->records = outbox_new();
    size_t bytes = 0;
    while (visit->next < visit->tids->len && bytes < visit->batch_bytes) {
        uint32_t tid = g_array_index(visit->tids, uint32_t, visit->next++);
        bytes += inspect_thread(visit, (struct task_id){visit->pid, tid});
    }
}

static void take_batch(void *job) {
    struct visit *visit = job;
    struct poller *poller = visit->poller;
    g_ptr_array_extend_and_steal(poller->outbox, g_steal_pointer(&visit->records));
    have_drained(poller);
    if (visit->next < visit->tids->len && !poller->is_closing)
        worker_submit(poller->survey_worker, inspect_batch, take_batch, visit);
    else
        finish(visit);
}

void visits_survey(struct poller *poller, uint32_t pid, enum survey_kind kind,
                   struct completion done) {
    struct visit *visit = visit_new(poller, pid, done);
    const struct target *target = poller_target(poller, pid);
    if (kind == SURVEY_THREADS) {
        visit->is_census = true;
        worker_submit(poller->survey_worker, list_threads, take_listing, visit);
        return;
    }
    if (target) {
        visit->limits = target_stack_limits(target);
        visit->reads_syscalls = monotonic_ns() >= target->denied_until_ns;
        TABLE_FOREACH (const struct known_thread, thread, target->threads)
            if (!looks_report(poller, thread->tid))
                g_array_append_val(visit->tids, thread->tid);
    }
    worker_submit(poller->survey_worker, inspect_batch, take_batch, visit);
}
