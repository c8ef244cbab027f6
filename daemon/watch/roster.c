#include "watch/roster.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/files.h"
#include "process/selector.h"
#include "watch/planner.h"
#include "watch/probes.h"

#define RESCAN_NS (10 * SECOND_NS)
#define REPAIR_NS (5 * SECOND_NS)
/* A child that has exited may yet turn out to be what its parent was waiting for. */
#define LINGER_NS (10 * SECOND_NS)
#define LINGERING_MAX 128
#define ANCESTORS_MAX 64

struct census {
    struct recorder *recorder;
    struct process *process;
    uint64_t began_ns;
};

void roster_note_exit(struct recorder *recorder, struct process *process, struct thread *thread,
                      uint64_t time_ns) {
    struct record_thread record = thread_record(process, thread);
    ring_add(recorder->ring, &record.head, LANE_CONTEXT, process->watches);
    process_note_exit(process, thread, time_ns);
}

static void finish_census(void *user, const char *result G_GNUC_UNUSED, const GError *error) {
    g_autofree struct census *census = user;
    struct process *process = census->process;
    process->pending_jobs--;
    process->is_surveyed = true;
    if (!error) {
        TABLE_FOREACH (struct thread, thread, process->threads)
            if (thread->confirmed_ns < census->began_ns)
                process_note_exit(process, thread, monotonic_ns());
    }
    recorder_hurry(census->recorder);
    process_unref(process);
}

static void take_census(struct recorder *recorder, struct process *process) {
    struct census *census = g_new(struct census, 1);
    *census = (struct census){recorder, process_ref(process), monotonic_ns()};
    process->pending_jobs++;
    recorder->capture->operations->survey(recorder->capture, process->pid, SURVEY_THREADS,
                                          (struct completion){finish_census, census});
}

static void forget(struct recorder *recorder, struct process *process) {
    probes_forget_process(recorder, process);
    process->watches = 0;
    if (process->exited_ns)
        return;
    plan_process(recorder, process, NULL);
    TABLE_FOREACH (struct thread, thread, process->threads)
        plan_thread(recorder, process, thread);
}

static void insert(struct recorder *recorder, struct process *process) {
    struct process *predecessor = process_find(recorder->processes, process->pid);
    if (predecessor) {
        predecessor->exited_ns = process->since_ns;
        forget(recorder, predecessor);
    }
    g_hash_table_insert(recorder->processes, GUINT_TO_POINTER(process->pid), process);
}

static struct process *find_living(const struct recorder *recorder, uint32_t pid) {
    struct process *process = process_find(recorder->processes, pid);
    return process && !process->exited_ns ? process : NULL;
}

static bool check_watchable(const struct recorder *recorder, uint32_t pid,
                            const struct proc_identity *identity, GError **error) {
    if (identity->pid != pid)
        return fail(error, "%u is a thread; use --pid %u --thread %u", pid, identity->pid, pid);
    if (identity->is_kernel_thread)
        return fail(error, "process %u is a kernel thread, which cannot be watched", pid);
    if (identity->pid == (uint32_t)getpid() || identity->parent_pid == (uint32_t)getpid())
        return fail(error, "process %u is part of spiked, which cannot watch itself", pid);
    if (g_hash_table_size(recorder->processes) >= ROSTER_PROCESSES_MAX)
        return fail_errno(error, EUSERS, "cannot watch more than %d processes; select fewer",
                          ROSTER_PROCESSES_MAX);
    return true;
}

static struct process *open_process(struct recorder *recorder, uint32_t pid, uint64_t time_ns,
                                    GError **error) {
    AUTO_FD folder = proc_open(pid);
    struct proc_identity identity;
    if (folder < 0 && errno != ENOENT) {
        error_set(error, errno, "cannot open /proc/%u", pid);
        return NULL;
    }
    if (folder < 0 || !proc_read_identity(folder, &identity) || identity.is_zombie) {
        error_set(error, 0, "there is no process %u; check the number with ps", pid);
        return NULL;
    }
    if (!check_watchable(recorder, pid, &identity, error))
        return NULL;
    struct process *process = process_new(pid, fd_steal(&folder), &identity, time_ns);
    insert(recorder, process);
    fetch_mappings(recorder->fetcher, process, time_ns);
    process->wants_search = true;
    return process;
}

static bool adopt(struct recorder *recorder, uint32_t pid, uint64_t watches, uint64_t time_ns,
                  GError **error) {
    struct process *process = find_living(recorder, pid);
    if (process && !(watches & ~process->watches))
        return true;
    if (!process)
        process = open_process(recorder, pid, time_ns, error);
    if (!process)
        return false;

    uint64_t before = process->watches;
    process->watches |= watches;
    if (!plan_process(recorder, process, error)) {
        process->watches = before;
        if (!before)
            g_hash_table_remove(recorder->processes, GUINT_TO_POINTER(pid));
        return false;
    }
    take_census(recorder, process);
    return true;
}

/* An error with a code is the user's to fix; the others are processes that came and went. */
static void adopt_selected(struct recorder *recorder, uint32_t pid, uint64_t watches,
                           uint64_t time_ns) {
    g_autoptr(GError) error = NULL;
    if (!watches || adopt(recorder, pid, watches, time_ns, &error) || error->code == 0)
        return;
    WATCH_FOREACH (watch, recorder, watches) {
        g_free(watch->refusal);
        watch->refusal = g_strdup(error->message);
    }
}

static uint64_t standing_watches(const struct recorder *recorder) {
    uint64_t watches = 0;
    WATCH_FOREACH (watch, recorder, EVERY_WATCH)
        watches |= !watch->ended_ns && selector_is_standing(watch->options) ? watch->bit : 0;
    return watches;
}

static void select_process(struct recorder *recorder, uint32_t pid, uint64_t watches,
                           uint64_t time_ns) {
    const struct process *process = find_living(recorder, pid);
    watches &= process ? ~process->watches : EVERY_WATCH;
    AUTO_FD folder = watches ? proc_open(pid) : -1;
    if (folder < 0)
        return;
    struct candidate candidate = {.folder = folder};
    uint64_t matching = 0;
    WATCH_FOREACH (watch, recorder, watches)
        matching |= selector_matches(watch->options, &candidate) ? watch->bit : 0;
    candidate_clear(&candidate);
    adopt_selected(recorder, pid, matching, time_ns);
}

void roster_reconsider(struct recorder *recorder, uint32_t pid, uint64_t time_ns) {
    select_process(recorder, pid, standing_watches(recorder), time_ns);
}

static GArray *list_pids(void) {
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(DIR) listing = folder_list_at(AT_FDCWD, "/proc");
    for (const char *name = NULL; listing && (name = folder_next(listing));) {
        uint32_t pid = (uint32_t)strtoul(name, NULL, 10);
        if (pid)
            g_array_append_val(pids, pid);
    }
    return pids;
}

static void rescan(struct recorder *recorder, uint64_t watches) {
    if (!watches)
        return;
    g_autoptr(GArray) pids = list_pids();
    for (guint i = 0; i < pids->len; i++)
        select_process(recorder, g_array_index(pids, uint32_t, i), watches, monotonic_ns());
}

static bool descends_from_watched(const struct recorder *recorder, GHashTable *parents,
                                  uint32_t pid, uint64_t watch_bit) {
    for (unsigned i = 0; pid && i < ANCESTORS_MAX; i++) {
        pid = GPOINTER_TO_UINT(g_hash_table_lookup(parents, GUINT_TO_POINTER(pid)));
        const struct process *ancestor = find_living(recorder, pid);
        if (ancestor && (ancestor->watches & watch_bit))
            return true;
    }
    return false;
}

/* A server's workers were forked before the watch began. */
static void adopt_descendants(struct recorder *recorder, const struct watch *watch) {
    g_autoptr(GArray) pids = list_pids();
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pids->len; i++) {
        uint32_t pid = g_array_index(pids, uint32_t, i);
        g_hash_table_insert(parents, GUINT_TO_POINTER(pid), GUINT_TO_POINTER(proc_parent_of(pid)));
    }
    for (guint i = 0; i < pids->len; i++) {
        uint32_t pid = g_array_index(pids, uint32_t, i);
        if (descends_from_watched(recorder, parents, pid, watch->bit))
            adopt_selected(recorder, pid, watch->bit, monotonic_ns());
    }
}

bool roster_enroll(struct recorder *recorder, struct watch *watch, GError **error) {
    uint32_t pid = (uint32_t)watch->options->pid;
    if (pid && !adopt(recorder, pid, watch->bit, monotonic_ns(), error))
        return false;
    rescan(recorder, watch->bit & standing_watches(recorder));
    if (!watch->options->no_follow_children)
        adopt_descendants(recorder, watch);
    return true;
}

void roster_withdraw(struct recorder *recorder, const struct watch *watch) {
    TABLE_FOREACH (struct process, process, recorder->processes) {
        if (process->watches == watch->bit) {
            forget(recorder, process);
            TABLE_REMOVE(process);
        } else if (process->watches & watch->bit) {
            process->watches &= ~watch->bit;
            if (!process->exited_ns)
                plan_process(recorder, process, NULL);
            TABLE_FOREACH (struct thread, thread, process->threads)
                plan_thread(recorder, process, thread);
        }
    }
}

struct process *roster_note_fork(struct recorder *recorder, uint32_t parent_pid, uint32_t pid,
                                 uint64_t time_ns) {
    /* Two reports of one fork are microseconds apart, and a pid is not reused so soon. */
    struct process *known = process_find(recorder->processes, pid);
    if (known && known->since_ns + MILLISECOND_NS > time_ns)
        return known;
    if (known && !known->exited_ns && known->identity.parent_pid == parent_pid &&
        g_hash_table_size(known->threads) == 0)
        return known;
    if (known) {
        known->exited_ns = time_ns;
        forget(recorder, known);
        g_hash_table_remove(recorder->processes, GUINT_TO_POINTER(pid));
    }

    const struct process *parent = process_find(recorder->processes, parent_pid);
    if (!parent || !parent->plan.inherited)
        return NULL;
    if (g_hash_table_size(recorder->processes) >= ROSTER_PROCESSES_MAX) {
        recorder->capture->operations->set_process(recorder->capture, pid, NULL, NULL);
        adopt_selected(recorder, pid, parent->plan.inherited, time_ns);
        return NULL;
    }

    struct process *child = process_new(pid, proc_open(pid), &parent->identity, time_ns);
    child->identity.pid = pid;
    child->identity.parent_pid = parent_pid;
    child->watches = parent->plan.inherited;
    child->has_listed_mappings = parent->has_listed_mappings;
    insert(recorder, child);
    plan_process(recorder, child, NULL);
    if (!child->has_listed_mappings)
        fetch_mappings(recorder->fetcher, child, time_ns);
    return child;
}

void roster_reap(struct recorder *recorder, struct process *process) {
    process_reap_threads(process, recorder->now_ns);
    if (process->exited_ns || !process->is_surveyed || g_hash_table_size(process->threads) > 0)
        return;
    process->exited_ns = recorder->now_ns;
    plan_process(recorder, process, NULL);
    probes_forget_process(recorder, process);
}

static bool is_needed(const struct recorder *recorder, const struct process *process) {
    WATCH_FOREACH (watch, recorder, process->watches)
        if (watch_has_pending(watch, process->pid))
            return true;
    return process->pending_jobs > 0;
}

static void forget_the_dead(struct recorder *recorder) {
    size_t lingering = 0;
    TABLE_FOREACH (struct process, process, recorder->processes)
        lingering += process->exited_ns != 0;
    uint64_t linger_ns = LINGER_NS * LINGERING_MAX / MAX(lingering, LINGERING_MAX);
    TABLE_FOREACH (struct process, process, recorder->processes) {
        bool is_old = process->exited_ns && process->exited_ns + linger_ns < recorder->now_ns;
        if (is_old && !is_needed(recorder, process))
            TABLE_REMOVE(process);
    }
}

/* Listing the mappings takes the process's lock, so it is done only when records were lost. */
static void repair(struct recorder *recorder) {
    bool has_gaps = recorder->usage.gaps != recorder->repaired_gaps;
    recorder->repaired_gaps = recorder->usage.gaps;
    recorder->repaired_ns = recorder->now_ns;
    TABLE_FOREACH (struct process, process, recorder->processes) {
        if (process->exited_ns || process->pending_jobs > 0)
            continue;
        if (has_gaps || !process->is_surveyed)
            take_census(recorder, process);
        process->wants_search |= has_gaps;
        if (has_gaps || process->mappings.is_full)
            fetch_mappings(recorder->fetcher, process, recorder->now_ns);
    }
}

void roster_maintain(struct recorder *recorder) {
    forget_the_dead(recorder);
    if (recorder->now_ns > recorder->repaired_ns + REPAIR_NS)
        repair(recorder);
    /* Nothing announces that a process has moved to another cgroup. */
    if (recorder->now_ns > recorder->rescanned_ns + RESCAN_NS) {
        recorder->rescanned_ns = recorder->now_ns;
        rescan(recorder, standing_watches(recorder));
    }
}
