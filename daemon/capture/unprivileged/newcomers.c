#include "capture/unprivileged/newcomers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "capture/unprivileged/targets.h"
#include "common/clock.h"

#define VISITS_PER_CALL 32
#define INTERVAL_NS (15 * MILLISECOND_NS)
/* After a burst, visits take a twentieth of the time at most. */
#define COST_FACTOR 20
#define CREDIT_NS (COST_FACTOR * 400 * MILLISECOND_NS)
/* Of a greater leap only the end is visited; listing a process finds its threads anyway. */
#define BACKLOG_MAX 8192

/* An id is handed out before its task can be seen, and a task soon takes a name or calls exec. */
static const uint64_t revisit_after_ns[] = {30 * MILLISECOND_NS, SECOND_NS};
#define REVISITS G_N_ELEMENTS(revisit_after_ns)

struct revisit {
    struct task_id id;
    uint64_t due_ns;
};

struct newcomers {
    int latest; /* the file that tells the latest id */
    uint32_t last_tid;
    bool is_behind;
    uint64_t next_ns;
    uint64_t debt_ns;           /* a time that all work pushes further into the future */
    GArray *revisits[REVISITS]; /* struct revisit, in order */
};

/* The last word of a file, or 0. */
static uint32_t read_number(int fd) {
    char text[128] = "";
    if (pread(fd, text, sizeof text - 1, 0) <= 0)
        return 0;
    const char *space = strrchr(text, ' ');
    return (uint32_t)strtoul(space ? space : text, NULL, 10);
}

static uint32_t read_tid_limit(void) {
    AUTO_FD fd = open("/proc/sys/kernel/pid_max", O_RDONLY | O_CLOEXEC);
    return read_number(fd);
}

struct newcomers *newcomers_new(void) {
    struct newcomers *newcomers = g_new0(struct newcomers, 1);
    /* Some kernels lack the first file, and some containers make up the second. */
    newcomers->latest = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
    if (newcomers->latest < 0)
        newcomers->latest = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    newcomers->last_tid = read_number(newcomers->latest);
    for (size_t i = 0; i < REVISITS; i++)
        newcomers->revisits[i] = g_array_new(FALSE, FALSE, sizeof(struct revisit));
    return newcomers;
}

void newcomers_free(struct newcomers *newcomers) {
    for (size_t i = 0; i < REVISITS; i++)
        g_array_unref(newcomers->revisits[i]);
    fd_close(&newcomers->latest);
    g_free(newcomers);
}

/* Fills in the process, and returns whether the task is worth another visit. */
static bool identify(struct poller *poller, struct task_id *id, bool is_first_visit) {
    struct task_status status;
    if (!task_read_status((struct task_id){id->tid, id->tid}, &status))
        return is_first_visit;
    id->pid = status.pid;
    struct target *target = poller_target(poller, id->pid);
    const struct target *parent = poller_target(poller, status.parent_pid);
    if (status.has_ended || (!target && id->pid != id->tid))
        return false;
    if (target) {
        struct known_thread thread = known_thread_of(id->tid, &status);
        targets_note_thread(poller, target, &thread, false);
    } else if (parent && parent->plan.inherited) {
        targets_add_child(poller, parent, id->pid);
    } else {
        /* It may be one that a watch selects. */
        struct record_rename *rename =
            outbox_add(poller->outbox, RECORD_RENAME, sizeof *rename, *id, monotonic_ns());
        memcpy(rename->name, status.name, sizeof rename->name);
    }
    return true;
}

static bool check_name(struct poller *poller, struct target *target, struct task_id id) {
    char name[TASK_NAME_SIZE];
    if (!task_read_name(id, name))
        return false;
    targets_note_name(poller, target, id.tid, name);
    return true;
}

static void visit_task(struct poller *poller, struct task_id id, size_t round, uint64_t now_ns) {
    struct target *target = poller_target(poller, id.pid);
    bool goes_on = target_thread(target, id.tid) ? check_name(poller, target, id)
                                                 : identify(poller, &id, round == 0);
    if (!goes_on || round == REVISITS || poller->newcomers->revisits[round]->len >= BACKLOG_MAX)
        return;
    struct revisit revisit = {id, now_ns + revisit_after_ns[round]};
    g_array_append_val(poller->newcomers->revisits[round], revisit);
}

static bool revisit_due(struct poller *poller, size_t round, uint64_t now_ns) {
    GArray *queue = poller->newcomers->revisits[round];
    guint count = 0;
    for (; count < MIN(queue->len, VISITS_PER_CALL); count++) {
        struct revisit revisit = g_array_index(queue, struct revisit, count);
        if (revisit.due_ns > now_ns)
            break;
        visit_task(poller, revisit.id, round + 1, now_ns);
    }
    g_array_remove_range(queue, 0, count);
    return count == VISITS_PER_CALL;
}

/* True if more is waiting. */
static bool visit_some(struct poller *poller, uint64_t now_ns) {
    struct newcomers *newcomers = poller->newcomers;
    uint32_t latest = read_number(newcomers->latest);
    /* Ids start again from the bottom once they reach the limit. */
    uint32_t limit = latest < newcomers->last_tid ? read_tid_limit() : 0;
    if (latest + limit - newcomers->last_tid > BACKLOG_MAX)
        newcomers->last_tid = (uint32_t)minus_or_zero(latest, BACKLOG_MAX);
    for (unsigned i = 0; i < VISITS_PER_CALL && newcomers->last_tid != latest; i++) {
        newcomers->last_tid = newcomers->last_tid + 1 == limit ? 0 : newcomers->last_tid + 1;
        visit_task(poller, (struct task_id){.tid = newcomers->last_tid}, 0, now_ns);
    }
    bool has_more = newcomers->is_behind = newcomers->last_tid != latest;
    for (size_t round = 0; round < REVISITS && !has_more; round++)
        has_more = revisit_due(poller, round, now_ns);
    return has_more;
}

/* A child must not wait behind the thousands of tasks that others have made. */
static void visit_children(struct poller *poller, uint64_t now_ns) {
    g_autofree gpointer *pids = g_hash_table_get_keys_as_array(poller->targets, NULL);
    for (size_t i = 0; i < VISITS_PER_CALL && pids[i]; i++) {
        uint32_t pid = GPOINTER_TO_UINT(pids[i]);
        char text[1024];
        task_read((struct task_id){pid, pid}, "children", text, sizeof text);
        for (char *at = text; *at && strchr(at, ' '); at = strchr(at, ' ') + 1) {
            struct task_id child = {.tid = (uint32_t)strtoul(at, NULL, 10)};
            if (poller_target(poller, pid)->plan.inherited && !poller_target(poller, child.tid))
                visit_task(poller, child, REVISITS, now_ns);
        }
    }
}

void newcomers_find(struct poller *poller) {
    struct newcomers *newcomers = poller->newcomers;
    uint64_t now_ns = monotonic_ns();
    if (now_ns < newcomers->next_ns)
        return;
    newcomers->next_ns = now_ns + INTERVAL_NS;
    if (newcomers->debt_ns > now_ns + CREDIT_NS) {
        visit_children(poller, now_ns);
        return;
    }
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (visit_some(poller, now_ns))
        newcomers->next_ns = now_ns;
    uint64_t took_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    newcomers->debt_ns = MAX(newcomers->debt_ns, now_ns) + COST_FACTOR * took_ns;
}

uint64_t newcomers_due_ns(const struct newcomers *newcomers) {
    return newcomers->is_behind ? newcomers->next_ns : UINT64_MAX;
}
