#include "capture/unprivileged/targets.h"

#include <errno.h>
#include <string.h>

#include "capture/unprivileged/followed.h"
#include "capture/unprivileged/newcomers.h"
#include "capture/unprivileged/visits.h"
#include "common/clock.h"
#include "common/error.h"

#define YOUTH_NS SECOND_NS
#define POLL_YOUNG_NS (10 * MILLISECOND_NS)
#define POLL_NS (50 * MILLISECOND_NS)
/* With many processes, each is polled less often. */
#define POLL_SHARE_NS MILLISECOND_NS
#define CHECKS_PER_POLL 2
#define SMALL_PROCESS_THREADS 16

/* Mappings are listed a few times in a row, and then once a second at most. */
#define REMAP_COST_NS SECOND_NS
#define REMAP_CREDIT_NS (8 * REMAP_COST_NS)
#define SEARCH_INTERVAL_MAX_NS (5 * SECOND_NS)

static void *announce(struct poller *poller, enum record_type type, size_t size, struct task_id id,
                      uint64_t time_ns) {
    poller->is_urgent = true;
    return outbox_add(poller->outbox, type, size, id, time_ns);
}

static bool check_readable(uint32_t pid, GError **error) {
    char path[32];
    char byte = 0;
    g_snprintf(path, sizeof path, "/proc/%u/exe", pid);
    if (readlink(path, &byte, 1) >= 0 || (errno != EACCES && errno != EPERM))
        return true;
    return fail_errno(error, errno,
                      "process %u is another user's or is privileged, so only root or the spiked "
                      "service can watch it",
                      pid);
}

struct target *targets_add(struct poller *poller, uint32_t pid, const struct process_plan *plan,
                           GError **error) {
    struct task_id id = {pid, pid};
    struct task_stat stat;
    struct task_status status;
    uint64_t now_ns = monotonic_ns();
    if (!task_read_stat(id, &stat) || !task_read_status(id, &status)) {
        error_set(error, 0, "there is no process %u; check the number with ps", pid);
        return NULL;
    }
    if (!check_readable(pid, error))
        return NULL;
    struct target *target = g_new(struct target, 1);
    *target = (struct target){
        .pid = pid,
        .start_ticks = stat.start_ticks,
        .plan = *plan,
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .rota = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .polled_ns = now_ns,
        .layout = stat.layout,
        .code_kb = status.code_kb,
        .shared_kb = status.shared_kb,
        .changed_ns = now_ns,
        .remapped_ns = now_ns,
    };
    g_hash_table_insert(poller->targets, GUINT_TO_POINTER(pid), target);
    return target;
}

void targets_remove(struct poller *poller, struct target *target) {
    TABLE_FOREACH (const struct known_thread, thread, target->threads)
        followed_drop(poller, thread->tid);
    g_hash_table_remove(poller->targets, GUINT_TO_POINTER(target->pid));
    g_hash_table_unref(target->threads);
    g_array_unref(target->rota);
    g_free(target);
}

struct known_thread known_thread_of(uint32_t tid, const struct task_status *status) {
    struct known_thread thread = {tid, status->inner_tid, .cpu_ns = UINT64_MAX};
    memcpy(thread.name, status->name, sizeof thread.name);
    return thread;
}

bool known_thread_read(struct task_id id, struct known_thread *ret) {
    struct task_status status;
    if (!task_read_status(id, &status) || status.has_ended)
        return false;
    *ret = known_thread_of(id.tid, &status);
    return true;
}

static struct record_thread *add_thread(struct poller *poller, struct target *target,
                                        const struct known_thread *seen, uint64_t time_ns) {
    if (!target_thread(target, seen->tid)) {
        g_hash_table_insert(target->threads, GUINT_TO_POINTER(seen->tid),
                            g_memdup2(seen, sizeof *seen));
        if (seen->tid == target->pid || g_hash_table_size(target->threads) <= SMALL_PROCESS_THREADS)
            followed_offer(poller, target, seen->tid, RANK_CONTEXT);
    }
    memcpy(target_thread(target, seen->tid)->name, seen->name, sizeof seen->name);
    struct record_thread *record = outbox_add(poller->outbox, RECORD_THREAD, sizeof *record,
                                              (struct task_id){target->pid, seen->tid}, time_ns);
    record->inner_tid = seen->inner_tid;
    memcpy(record->name, seen->name, sizeof seen->name);
    return record;
}

void targets_note_thread(struct poller *poller, struct target *target,
                         const struct known_thread *seen, bool is_census) {
    if (is_census || !target_thread(target, seen->tid))
        add_thread(poller, target, seen, monotonic_ns());
    else
        targets_note_name(poller, target, seen->tid, seen->name);
}

uint32_t targets_find_thread(struct poller *poller, struct target *target, uint32_t inner_tid) {
    struct known_thread fresh;
    if (!target_thread(target, inner_tid) &&
        known_thread_read((struct task_id){target->pid, inner_tid}, &fresh))
        targets_note_thread(poller, target, &fresh, false);
    const struct known_thread *namesake = target_thread(target, inner_tid);
    if (namesake && namesake->inner_tid == inner_tid)
        return inner_tid;
    TABLE_FOREACH (const struct known_thread, thread, target->threads)
        if (thread->inner_tid == inner_tid)
            return thread->tid;
    return 0;
}

static void write_name(struct poller *poller, const struct target *target,
                       const struct known_thread *thread) {
    struct record_rename *record =
        announce(poller, RECORD_RENAME, sizeof *record, (struct task_id){target->pid, thread->tid},
                 monotonic_ns());
    memcpy(record->name, thread->name, sizeof record->name);
}

void targets_note_name(struct poller *poller, struct target *target, uint32_t tid,
                       const char *name) {
    struct known_thread *thread = target_thread(target, tid);
    if (strcmp(thread->name, name) == 0)
        return;
    g_strlcpy(thread->name, name, sizeof thread->name);
    write_name(poller, target, thread);
}

void targets_note_exit(struct poller *poller, struct target *target, uint32_t tid) {
    followed_drop(poller, tid);
    if (g_hash_table_remove(target->threads, GUINT_TO_POINTER(tid)))
        outbox_add(poller->outbox, RECORD_EXIT, sizeof(struct record_exit),
                   (struct task_id){target->pid, tid}, monotonic_ns());
}

static void note_new_code(struct target *target, uint64_t since_ns, uint64_t now_ns) {
    target->stale_from_ns = target->stale_from_ns ? target->stale_from_ns : since_ns;
    target->changed_ns = now_ns;
    target->next_search_ns = 0;
}

static void note_exec(struct poller *poller, struct target *target, uint64_t now_ns) {
    announce(poller, RECORD_EXEC, sizeof(struct record), (struct task_id){target->pid, target->pid},
             target->polled_ns);
    TABLE_FOREACH (struct known_thread, thread, target->threads)
        thread->plan = (struct thread_plan){.flags = thread->plan.flags & PLAN_CHOSEN};
    target->stale_from_ns = 0;
    target->remap_debt_ns = 0;
    target->denied_until_ns = 0;
    note_new_code(target, target->polled_ns, now_ns);
}

void targets_add_child(struct poller *poller, const struct target *parent, uint32_t pid) {
    struct task_id id = {pid, pid};
    struct process_plan plan = parent->plan;
    plan.rules.state_address = 0;
    struct known_thread first;
    struct target *child =
        known_thread_read(id, &first) ? targets_add(poller, pid, &plan, NULL) : NULL;
    if (!child)
        return;
    child->is_listed = true;
    struct record_fork *fork = announce(poller, RECORD_FORK, sizeof *fork, id, child->polled_ns);
    fork->parent_pid = parent->pid;
    struct record_thread *thread = add_thread(poller, child, &first, child->polled_ns);
    thread->flags = THREAD_IS_NEW;
    thread->parent_pid = parent->pid;
    if (child->layout.code_start && !child->layout.is_inherited)
        note_exec(poller, child, child->polled_ns);
    else if (child->code_kb != parent->code_kb || parent->stale_from_ns)
        note_new_code(child, child->polled_ns, child->polled_ns);
}

void target_doubt_mappings(struct target *target, uint64_t since_ns) {
    if (!target->stale_from_ns && MAX(target->remapped_ns, target->remap_debt_ns) < since_ns)
        target->stale_from_ns = since_ns;
}

bool target_is_young(const struct target *target, uint64_t now_ns) {
    return now_ns < target->changed_ns + YOUTH_NS;
}

static void request_mappings(struct poller *poller, struct target *target, uint64_t now_ns) {
    if (!target->stale_from_ns || target->remap_debt_ns > now_ns + REMAP_CREDIT_NS)
        return;
    announce(poller, RECORD_REMAP, sizeof(struct record),
             (struct task_id){target->pid, target->pid}, target->stale_from_ns);
    target->stale_from_ns = 0;
    target->remapped_ns = now_ns;
    target->remap_debt_ns = MAX(target->remap_debt_ns, now_ns) + REMAP_COST_NS;
}

/* A channel appears soon after its library, or at a forked child's first marker, which touches
 * shared memory. Older kernels count that late, so the search is repeated, ever more seldom. */
static void request_search(struct poller *poller, struct target *target,
                           const struct known_thread *thread, uint64_t now_ns) {
    bool uses_markers = poller->settings.triggers & (1U << TRIGGER_FRAME | 1U << TRIGGER_TASK);
    bool may_find =
        target_is_young(target, now_ns) || (uses_markers && !target->plan.rules.state_address);
    if (!may_find || now_ns < target->next_search_ns)
        return;
    target->next_search_ns =
        now_ns + MIN((now_ns - target->changed_ns) / 2, SEARCH_INTERVAL_MAX_NS);
    write_name(poller, target, thread);
}

static void check_program(struct poller *poller, struct target *target, uint32_t tid,
                          const struct task_stat *stat, uint64_t now_ns) {
    struct task_status status;
    if (!stat->layout.code_start || !task_read_status((struct task_id){target->pid, tid}, &status))
        return;
    /* Only the first thread's flag says whether there was an exec. */
    struct program_layout layout = stat->layout;
    layout.is_inherited = tid == target->pid ? layout.is_inherited : target->layout.is_inherited;
    bool was_known = target->layout.code_start || tid == target->pid;
    if (was_known && memcmp(&layout, &target->layout, sizeof layout) != 0)
        note_exec(poller, target, now_ns);
    else if (status.code_kb != target->code_kb && status.code_kb != 0)
        note_new_code(target, target->polled_ns, now_ns);
    else if (status.shared_kb && !target->shared_kb)
        target->next_search_ns = 0;
    target->layout = layout;
    target->code_kb = status.code_kb;
    target->shared_kb = status.shared_kb;

    targets_note_name(poller, target, tid, stat->name);
    request_mappings(poller, target, now_ns);
    request_search(poller, target, target_thread(target, tid), now_ns);
}

/* Takes the threads in turn, to find new names and those that are busy. */
static void check_next_thread(struct poller *poller, struct target *target) {
    if (target->rota->len == 0) {
        TABLE_FOREACH (const struct known_thread, thread, target->threads)
            g_array_append_val(target->rota, thread->tid);
        return;
    }
    uint32_t tid = g_array_index(target->rota, uint32_t, target->rota->len - 1);
    g_array_set_size(target->rota, target->rota->len - 1);
    struct known_thread *thread = target_thread(target, tid);
    struct task_stat stat;
    if (!thread)
        return;
    struct task_id id = {target->pid, tid};
    if (!task_read_stat(id, &stat) || task_has_ended(&stat)) {
        if (task_is_gone(id))
            targets_note_exit(poller, target, tid);
        return;
    }
    targets_note_name(poller, target, tid, stat.name);
    if (stat.user_ns + stat.system_ns > thread->cpu_ns || tid == target->pid)
        followed_offer(poller, target, tid, known_thread_rank(thread));
    thread->cpu_ns = stat.user_ns + stat.system_ns;
}

static void note_end(struct poller *poller, struct target *target) {
    g_autofree gpointer *tids = g_hash_table_get_keys_as_array(target->threads, NULL);
    for (gpointer *tid = tids; *tid; tid++)
        targets_note_exit(poller, target, GPOINTER_TO_UINT(*tid));
    poller->is_urgent = true;
    targets_remove(poller, target);
}

static uint32_t any_thread(const struct target *target) {
    TABLE_FOREACH (const struct known_thread, thread, target->threads)
        return thread->tid;
    return 0;
}

static void poll_target(struct poller *poller, struct target *target, uint64_t now_ns) {
    struct task_id id = {target->pid, target->pid};
    struct task_stat stat;
    bool is_read = task_read_stat(id, &stat);
    if (!is_read && !task_is_gone(id))
        return;
    if (!is_read || stat.start_ticks != target->start_ticks ||
        (task_has_ended(&stat) && stat.threads <= 1)) {
        note_end(poller, target);
        return;
    }
    /* The first thread stays listed after it has exited, and shows no memory. */
    uint32_t living = stat.threads - task_has_ended(&stat);
    if (task_has_ended(&stat)) {
        targets_note_exit(poller, target, target->pid);
        id.tid = any_thread(target);
    }
    if (target_thread(target, id.tid) && (id.tid == id.pid || task_read_stat(id, &stat)))
        check_program(poller, target, id.tid, &stat, now_ns);
    for (unsigned i = 0; i < CHECKS_PER_POLL; i++)
        check_next_thread(poller, target);
    uint32_t known = g_hash_table_size(target->threads);
    if (living < known || (living > known && newcomers_due_ns(poller->newcomers) == UINT64_MAX))
        visits_relist(poller, target);
    target->polled_ns = now_ns;
}

uint64_t targets_poll(struct poller *poller) {
    uint64_t next_ns = UINT64_MAX;
    uint64_t share_ns = g_hash_table_size(poller->targets) * POLL_SHARE_NS;
    g_autofree gpointer *pids = g_hash_table_get_keys_as_array(poller->targets, NULL);
    for (gpointer *pid = pids; *pid; pid++) {
        struct target *target = poller_target(poller, GPOINTER_TO_UINT(*pid));
        uint64_t now_ns = monotonic_ns();
        bool is_eager = target_is_young(target, now_ns) || now_ns < poller->armed_until_ns;
        uint64_t interval_ns = is_eager ? MAX(POLL_YOUNG_NS, share_ns / 4) : MAX(POLL_NS, share_ns);
        uint64_t due_ns = target->polled_ns + interval_ns;
        bool is_due = target->is_listed && now_ns + interval_ns / 4 >= due_ns;
        next_ns = MIN(next_ns, is_due || !target->is_listed ? now_ns + interval_ns : due_ns);
        if (is_due)
            poll_target(poller, target, now_ns);
    }
    return next_ns;
}
