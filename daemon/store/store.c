/* A job goes to the writer's thread, then waits for the finalizer, then is announced. Snapshots
 * that an earlier daemon left unfinalized are taken up one by one, while nothing else waits. */
#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "common/error.h"
#include "runtime/worker.h"
#include "store/finalizer.h"
#include "store/janitor.h"

#define JOBS_MAX 128
#define DESCRIPTORS_MAX 4096

struct job {
    struct store *store;
    uint64_t serial;
    char *id;
    char *watch;           /* NULL for a recovered snapshot */
    struct window *window; /* likewise */
    bool deferred;
    size_t bytes;
    struct completion stored;
    bool writing;    /* the writer's thread has it */
    bool superseded; /* by a later version of the same spike */
    bool claimed;
    struct claim claim;
    GError *error;
};

struct flush {
    uint64_t serial;
    struct completion finished;
};

struct store {
    struct store_setup setup;
    struct worker *writer;
    struct janitor *janitor;
    struct finalizer finalizer;
    GQueue jobs;         /* struct job, as submitted */
    struct job *retry;   /* the recovered snapshot at hand, or NULL */
    struct job *running; /* one of those, or NULL */
    GQueue unfinalized;  /* ids */
    GQueue flushes;
    uint64_t serial;
    size_t unwritten_bytes;
    uint64_t failed;
    char *last_error;
    bool closing;
};

static void advance(struct store *store);

static struct job *job_new(struct store *store, const char *id) {
    struct job *job = g_new(struct job, 1);
    *job = (struct job){.store = store, .id = g_strdup(id), .claim.lock = -1};
    return job;
}

static void job_free(void *data) {
    struct job *job = data;
    window_free(job->window);
    claim_release(&job->claim);
    g_clear_error(&job->error);
    g_free(job->id);
    g_free(job->watch);
    g_free(job);
}

static void drop(struct job *job) {
    struct store *store = job->store;
    if (store->running == job) {
        finalizer_cancel(&store->finalizer);
        store->running = NULL;
    }
    if (store->retry == job)
        store->retry = NULL;
    g_queue_remove(&store->jobs, job);
    job_free(job);
}

static void report_error(struct store *store, const char *message) {
    g_free(store->last_error);
    store->last_error = g_strdup(message);
    store->setup.listener.notice(store->setup.listener.user, message);
}

static void conclude(struct job *job, json_object *verdict, const GError *error) {
    struct store *store = job->store;
    if (error) {
        g_autofree char *message =
            g_strdup_printf("snapshot %s is stored but not finalized: %s; try spikectl finalize %s",
                            job->id, error->message, job->id);
        store->failed++;
        report_error(store, message);
    } else if (job->window) {
        g_clear_pointer(&store->last_error, g_free);
    }
    struct stored_spike spike = {
        .id = job->id, .watch = job->watch, .verdict = verdict, .recovered = !job->window};
    if (verdict || job->window)
        store->setup.listener.spike(store->setup.listener.user, &spike);
    drop(job);
    janitor_sweep(store->janitor, &store->setup.limits);
}

static void on_finalized(void *user, json_object *verdict, const GError *error) {
    struct store *store = user;
    conclude(store->running, verdict, error);
    advance(store);
}

static void claim_for_retry(void *data) {
    struct job *job = data;
    AUTO_FD folder = open(job->store->setup.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    job->claimed = disk_claim_for_retry(folder, job->id, &job->claim);
}

static void refund_retry(void *data) {
    const struct job *job = data;
    AUTO_FD folder = open(job->store->setup.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (job->claimed)
        disk_refund_retry(folder, job->id);
}

static void write_window(void *data) {
    struct job *job = data;
    const struct store_setup *setup = &job->store->setup;
    struct draft draft = {.id = job->id,
                          .window_part = job->window->window_part,
                          .stacks_part = job->window->stacks_part,
                          .deferred = job->deferred};
    AUTO_FD folder = disk_open(setup->path, setup->group, &job->error);
    job->claimed = folder >= 0 && disk_publish(folder, &draft, &job->claim, &job->error);
    g_prefix_error(&job->error, "snapshot %s is not stored in %s: ", job->id, setup->path);
    g_clear_pointer(&job->window->window_part, g_bytes_unref);
    g_clear_pointer(&job->window->stacks_part, g_bytes_unref);
}

static void on_written(void *data) {
    struct job *job = data;
    struct store *store = job->store;
    store->unwritten_bytes -= job->bytes;
    if (job->error) {
        store->failed++;
        report_error(store, job->error->message);
        /* An earlier version may be there, whose finalization this one has cancelled. */
        if (g_queue_get_length(&store->unfinalized) < JOBS_MAX)
            g_queue_push_head(&store->unfinalized, g_strdup(job->id));
    }
    complete(&job->stored, job->error ? NULL : job->id, job->error);
    job->writing = false;
    if (!job->claimed || job->superseded)
        drop(job);
    advance(store);
}

static void send_to_writer(struct job *job, void (*work)(void *job)) {
    job->writing = true;
    worker_submit(job->store->writer, work, on_written, job);
}

static struct job *next_to_finalize(struct store *store) {
    struct job *job = g_queue_peek_head(&store->jobs);
    if (!job && !store->retry && !g_queue_is_empty(&store->unfinalized)) {
        g_autofree char *id = g_queue_pop_head(&store->unfinalized);
        store->retry = job_new(store, id);
        send_to_writer(store->retry, claim_for_retry);
    }
    job = job ? job : store->retry;
    return job && !job->writing ? job : NULL;
}

static void start_finalizer(struct store *store) {
    while (!store->running && !store->closing) {
        struct job *job = next_to_finalize(store);
        if (!job)
            return;
        struct finalization work = {.id = job->id,
                                    .modules = job->window ? job->window->modules : NULL,
                                    .keep_only = job->deferred,
                                    .owner = job->claim.owner};
        g_autoptr(GError) error = NULL;
        if (finalizer_start(&store->finalizer, &work, &error))
            store->running = job;
        else
            conclude(job, NULL, error);
    }
}

static bool has_jobs_up_to(const struct store *store, uint64_t serial) {
    for (const GList *link = store->jobs.head; link; link = link->next)
        if (((const struct job *)link->data)->serial <= serial)
            return true;
    return false;
}

static void advance(struct store *store) {
    start_finalizer(store);
    while (store->flushes.head &&
           !has_jobs_up_to(store, ((struct flush *)store->flushes.head->data)->serial)) {
        g_autofree struct flush *flush = g_queue_pop_head(&store->flushes);
        complete(&flush->finished, NULL, NULL);
    }
}

/* Whoever waits for the earlier version now waits for the later one. */
static void supersede(struct job *earlier, struct job *later) {
    if (!earlier || strcmp(earlier->id, later->id) != 0)
        return;
    if (earlier->window)
        later->serial = MIN(later->serial, earlier->serial);
    earlier->superseded = true;
    if (!earlier->writing)
        drop(earlier);
}

/* Past this, a window does without its descriptors, and its modules are found by path. */
static bool holds_too_many_descriptors(const struct store *store) {
    size_t held = 0;
    for (const GList *link = store->jobs.head; link; link = link->next) {
        const GArray *modules = ((const struct job *)link->data)->window->modules;
        held += modules ? modules->len : 0;
    }
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return held > MIN(files.rlim_cur / 4, DESCRIPTORS_MAX);
}

void store_submit(struct store *store, struct window *window, struct completion stored) {
    struct job *job = job_new(store, window->info->id);
    job->serial = ++store->serial;
    job->watch = g_strdup(window->info->watch);
    job->deferred = window->info->options && window->info->options->finalize == FINALIZE_DEFERRED;
    job->bytes = g_bytes_get_size(window->window_part) +
                 (window->stacks_part ? g_bytes_get_size(window->stacks_part) : 0);
    job->window = window;
    job->stored = stored;
    g_clear_pointer(&window->info, window_info_free);

    g_autoptr(GList) earlier = g_list_prepend(g_list_copy(store->jobs.head), store->retry);
    g_list_foreach(earlier, (GFunc)supersede, job);
    if (store->retry && store->running == store->retry) {
        finalizer_cancel(&store->finalizer);
        store->running = NULL;
    }
    if (holds_too_many_descriptors(store))
        window_close_modules(window);

    store->unwritten_bytes += job->bytes;
    g_queue_push_tail(&store->jobs, job);
    send_to_writer(job, write_window);
    start_finalizer(store);
}

bool store_is_backed_up(const struct store *store) {
    return store->jobs.length >= JOBS_MAX ||
           store->unwritten_bytes > store->setup.limits.unwritten_bytes;
}

void store_flush(struct store *store, struct completion finished) {
    struct flush *flush = g_new(struct flush, 1);
    *flush = (struct flush){.serial = store->serial, .finished = finished};
    g_queue_push_tail(&store->flushes, flush);
    advance(store);
}

static void on_found_unfinalized(void *user, const char *id) {
    struct store *store = user;
    g_queue_push_tail(&store->unfinalized, g_strdup(id));
    advance(store);
}

struct store *store_new(sd_event *event, const struct store_setup *setup, GError **error) {
    AUTO_FD folder = disk_open(setup->path, setup->group, error);
    if (folder < 0)
        return NULL;

    AUTO(store) store = g_new0(struct store, 1);
    store->setup = *setup;
    store->setup.path = g_strdup(setup->path);
    store->setup.finalizer = g_strdup(setup->finalizer);
    store->finalizer = (struct finalizer){
        .event = event, .setup = &store->setup, .done = on_finalized, .user = store};
    if (faccessat(folder, ".", W_OK, AT_EACCESS) < 0) {
        g_autoptr(GError) refusal = NULL;
        error_set(&refusal, errno, "cannot write to the store %s", setup->path);
        report_error(store, refusal->message);
    }
    store->writer = worker_new(event, "store", error);
    if (store->writer)
        store->janitor = janitor_new(event, setup, on_found_unfinalized, store, error);
    return store->janitor ? g_steal_pointer(&store) : NULL;
}

static bool finish_writing(struct store *store) {
    if (!worker_drain(store->writer))
        return false;
    if (store->retry)
        worker_submit(store->writer, refund_retry, NULL, store->retry);
    return worker_drain(store->writer);
}

void store_free(struct store *store) {
    if (!store)
        return;
    store->closing = true;
    finalizer_cancel(&store->finalizer);
    janitor_free(store->janitor);
    if (store->writer && !finish_writing(store))
        return; /* its thread still uses it */
    worker_free(store->writer);

    g_autoptr(GError) error = NULL;
    error_set(&error, 0, "the daemon stopped before every snapshot was finalized");
    for (GList *link = store->flushes.head; link; link = link->next)
        complete(&((struct flush *)link->data)->finished, NULL, error);
    g_queue_clear_full(&store->flushes, g_free);
    g_queue_clear_full(&store->jobs, job_free);
    g_queue_clear_full(&store->unfinalized, g_free);
    g_clear_pointer(&store->retry, job_free);
    g_free((char *)store->setup.path);
    g_free((char *)store->setup.finalizer);
    g_free(store->last_error);
    g_free(store);
}

void store_set_limits(struct store *store, const struct store_limits *limits) {
    store->setup.limits = *limits;
    janitor_sweep(store->janitor, limits);
}

struct store_status store_status(const struct store *store) {
    struct store_status status = {
        .path = store->setup.path,
        .pending = store->jobs.length + store->unfinalized.length + (store->retry != NULL),
        .failed = store->failed,
        .last_error = store->last_error,
    };
    janitor_report(store->janitor, &status);
    return status;
}
