#include "runtime/worker.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "common/error.h"
#include "runtime/thread.h"

#define PATIENCE_MS 3000

struct task {
    void (*work)(void *job); /* NULL ends the thread */
    void (*done)(void *job);
    void *job;
};

struct worker {
    GThread *thread;
    GAsyncQueue *waiting;
    GAsyncQueue *finished;
    int wakeup;
    sd_event_source *source;
    size_t backlog;
};

static void *run_tasks(void *data) {
    struct worker *worker = data;
    for (;;) {
        struct task *task = g_async_queue_pop(worker->waiting);
        if (!task->work)
            return NULL;
        task->work(task->job);
        g_async_queue_push(worker->finished, task);
        eventfd_write(worker->wakeup, 1);
    }
}

static void report_finished(struct worker *worker) {
    eventfd_t count = 0;
    eventfd_read(worker->wakeup, &count);
    for (;;) {
        g_autofree struct task *task = g_async_queue_try_pop(worker->finished);
        if (!task)
            return;
        worker->backlog--;
        if (task->done)
            task->done(task->job);
    }
}

static int on_wakeup(sd_event_source *source G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
                     uint32_t events G_GNUC_UNUSED, void *data) {
    report_finished(data);
    return 0;
}

struct worker *worker_new(sd_event *event, const char *name, GError **error) {
    AUTO(worker) worker = g_new0(struct worker, 1);
    worker->waiting = g_async_queue_new();
    worker->finished = g_async_queue_new();
    worker->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int r = worker->wakeup < 0 ? -errno
                               : sd_event_add_io(event, &worker->source, worker->wakeup, EPOLLIN,
                                                 on_wakeup, worker);
    if (r < 0) {
        error_set(error, -r, "cannot start the thread %s", name);
        return NULL;
    }
    worker->thread = thread_start(name, run_tasks, worker, error);
    return worker->thread ? g_steal_pointer(&worker) : NULL;
}

bool worker_drain(struct worker *worker) {
    while (worker->backlog > 0) {
        struct pollfd wakeup = {.fd = worker->wakeup, .events = POLLIN};
        if (poll(&wakeup, 1, PATIENCE_MS) == 0)
            return false;
        report_finished(worker);
    }
    return true;
}

void worker_free(struct worker *worker) {
    if (!worker)
        return;
    sd_event_source_disable_unref(worker->source);
    if (!worker_drain(worker))
        return;
    if (worker->thread) {
        struct task end = {0};
        g_async_queue_push(worker->waiting, &end);
        g_thread_join(worker->thread);
    }
    g_async_queue_unref(worker->waiting);
    g_async_queue_unref(worker->finished);
    fd_close(&worker->wakeup);
    g_free(worker);
}

void worker_submit(struct worker *worker, void (*work)(void *job), void (*done)(void *job),
                   void *job) {
    struct task *task = g_new(struct task, 1);
    *task = (struct task){.work = work, .done = done, .job = job};
    worker->backlog++;
    g_async_queue_push(worker->waiting, task);
}

size_t worker_backlog(const struct worker *worker) {
    return worker->backlog;
}
