#include "capture/unprivileged/newcomers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "capture/unprivileged/targets.h"
#include "common/clock.h"
#include "common/files.h"

#define VISITS_PER_CALL 256
/* Of a greater leap only the end is visited; listing a process finds its threads anyway. */
#define BACKLOG_MAX 8192
#define FILE_BYTES_MAX 256

/* An id is handed out before its task can be seen, and a task soon takes a name or calls exec. */
static const uint64_t revisit_after_ns[] = {30 * MILLISECOND_NS, SECOND_NS};
#define REVISITS G_N_ELEMENTS(revisit_after_ns)

struct revisit {
    uint32_t tid;
    uint64_t due_ns;
};

struct newcomers {
    uint32_t last_tid;
    GArray *revisits[REVISITS]; /* struct revisit, in order */
};

/* The last word of a file. */
static uint32_t read_number(const char *path) {
    g_autofree char *text = file_text_at(AT_FDCWD, path, FILE_BYTES_MAX);
    const char *space = text ? strrchr(text, ' ') : NULL;
    return text ? (uint32_t)strtoul(space ? space : text, NULL, 10) : 0;
}

/* Some containers make up their /proc/loadavg, and some kernels lack the other file. */
static uint32_t read_latest_tid(void) {
    uint32_t tid = read_number("/proc/sys/kernel/ns_last_pid");
    return tid ? tid : read_number("/proc/loadavg");
}

struct newcomers *newcomers_new(void) {
    struct newcomers *newcomers = g_new(struct newcomers, 1);
    newcomers->last_tid = read_latest_tid();
    for (size_t i = 0; i < REVISITS; i++)
        newcomers->revisits[i] = g_array_new(FALSE, FALSE, sizeof(struct revisit));
    return newcomers;
}

void newcomers_free(struct newcomers *newcomers) {
    for (size_t i = 0; i < REVISITS; i++)
        g_array_unref(newcomers->revisits[i]);
    g_free(newcomers);
}

/* Returns whether the task is worth another visit. */
static bool visit_task(struct poller *poller, uint32_t tid, bool is_first_visit) {
    struct task_status status;
    if (!task_read_status((struct task_id){tid, tid}, &status))
        return is_first_visit;
    struct task_id id = {status.pid, tid};
    struct target *target = poller_target(poller, id.pid);
    const struct target *parent = poller_target(poller, status.parent_pid);
    struct known_thread thread;
    if (target) {
        if (known_thread_read(id, &thread))
            targets_note_thread(poller, target, &thread, false);
    } else if (id.pid != tid) {
        return false;
    } else if (parent && parent->plan.inherited) {
        targets_add_child(poller, parent, id.pid);
    } else {
        /* It may be one that a watch selects. */
        outbox_add(poller->outbox, RECORD_RENAME, sizeof(struct record_rename), id, monotonic_ns());
    }
    return true;
}

static void visit_and_plan(struct poller *poller, uint32_t tid, size_t round, uint64_t now_ns) {
    if (!visit_task(poller, tid, round == 0) || round == REVISITS)
        return;
    struct revisit revisit = {tid, now_ns + revisit_after_ns[round]};
    if (poller->newcomers->revisits[round]->len < BACKLOG_MAX)
        g_array_append_val(poller->newcomers->revisits[round], revisit);
}

static void revisit_due(struct poller *poller, size_t round, uint64_t now_ns) {
    GArray *queue = poller->newcomers->revisits[round];
    guint count = 0;
    for (; count < MIN(queue->len, VISITS_PER_CALL); count++) {
        struct revisit revisit = g_array_index(queue, struct revisit, count);
        if (revisit.due_ns > now_ns)
            break;
        visit_and_plan(poller, revisit.tid, round + 1, now_ns);
    }
    g_array_remove_range(queue, 0, count);
}

bool newcomers_find(struct poller *poller) {
    struct newcomers *newcomers = poller->newcomers;
    uint64_t now_ns = monotonic_ns();
    for (size_t round = 0; round < REVISITS; round++)
        revisit_due(poller, round, now_ns);

    uint32_t latest = read_latest_tid();
    if (!latest)
        return false;
    uint32_t limit =
        latest < newcomers->last_tid ? read_number("/proc/sys/kernel/pid_max") : UINT32_MAX;
    uint32_t backlog = latest - newcomers->last_tid + (limit == UINT32_MAX ? 0 : limit);
    if (backlog > BACKLOG_MAX)
        newcomers->last_tid = (uint32_t)minus_or_zero(latest, BACKLOG_MAX);
    for (unsigned i = 0; i < VISITS_PER_CALL && newcomers->last_tid != latest; i++) {
        newcomers->last_tid = newcomers->last_tid + 1 < limit ? newcomers->last_tid + 1 : 0;
        visit_and_plan(poller, newcomers->last_tid, 0, now_ns);
    }
    return newcomers->last_tid != latest;
}
