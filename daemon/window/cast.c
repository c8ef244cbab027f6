#include "window/cast.h"

#include "arch/arch.h"
#include "common/clock.h"
#include "common/foreach.h"
#include "common/record.h"
#include "process/process.h"

#define PRINCIPALS_MAX 256
/* How much of the slow thread's past is kept to contrast the spike with. */
#define BASELINE_NS (10 * SECOND_NS)
#define BASELINE_STACKS 400
#define BASELINE_RECORDS 8192
/* A parallel region may have been entered long before. */
#define STITCH_RECORDS 4096
#define TASKS_MAX 50000

struct role {
    uint32_t tid;
    GPtrArray *records; /* in the window */
    bool is_principal;
    bool is_of_interest;
};

struct casting {
    const struct window_request *request;
    GHashTable *roles;      /* by tid */
    GPtrArray *principals;  /* struct role, in the order they were reached */
    GPtrArray *past;        /* the slow thread's records before the window */
    GPtrArray *stitches;    /* before the window */
    GPtrArray *futex_waits; /* during the spike */
    GPtrArray *renumbered;  /* THREAD records from other PID namespaces */
    GHashTable *futexes;    /* the addresses whose waiters were added */
    struct cast cast;
};

static void free_role(gpointer role) {
    g_ptr_array_unref(((struct role *)role)->records);
    g_free(role);
}

static bool is_during(const struct record *record, const struct spike *spike) {
    return record->time_ns >= spike->begin_ns && record_begin_ns(record) <= spike->end_ns;
}

static const struct record_wait *as_futex_wait(const struct record *record) {
    const struct record_wait *wait = (const struct record_wait *)record;
    return record->type == RECORD_WAIT && wait->syscall == ARCH_SYS_FUTEX ? wait : NULL;
}

static bool is_of_interest(const struct casting *casting, const struct process *process,
                           const struct record *record) {
    const struct thread *thread = process_thread(process, record->tid);
    if (casting->request->options->threads->len > 0)
        return thread && (thread->chosen_by & casting->request->watch_bit);
    if (record->type == RECORD_SAMPLE)
        return ((const struct record_sample *)record)->period_ns > 0;
    if (record->type == RECORD_THREAD) {
        /* A child may be what the slow thread waits for. */
        const struct record_thread *born = (const struct record_thread *)record;
        return born->parent_pid == casting->request->spike->pid && record->pid != born->parent_pid;
    }
    return record->type == RECORD_SPAN || record->type == RECORD_NOTE ||
           record->type == RECORD_STITCH || record->type == RECORD_SIGNAL;
}

static void assign(struct casting *casting, const struct process *process,
                   const struct record *record) {
    struct role *role = g_hash_table_lookup(casting->roles, GUINT_TO_POINTER(record->tid));
    if (!role) {
        role = g_new0(struct role, 1);
        role->tid = record->tid;
        role->records = g_ptr_array_new();
        g_hash_table_insert(casting->roles, GUINT_TO_POINTER(record->tid), role);
    }
    g_ptr_array_add(role->records, (gpointer)record);
    role->is_of_interest = role->is_of_interest || is_of_interest(casting, process, record);
    if (record->type == RECORD_THREAD &&
        ((const struct record_thread *)record)->inner_tid != record->tid)
        g_ptr_array_add(casting->renumbered, (gpointer)record);
    if (as_futex_wait(record) && is_during(record, casting->request->spike))
        g_ptr_array_add(casting->futex_waits, (gpointer)record);
}

static bool is_task(const struct record *record) {
    return record->type == RECORD_SPAN &&
           ((const struct record_span *)record)->trigger == TRIGGER_TASK;
}

static int compare_longest_first(gconstpointer a, gconstpointer b) {
    const struct record *first = *(const struct record *const *)a;
    const struct record *second = *(const struct record *const *)b;
    uint64_t first_ns = first->time_ns - record_begin_ns(first);
    uint64_t second_ns = second->time_ns - record_begin_ns(second);
    return (first_ns < second_ns) - (first_ns > second_ns);
}

/* A storm of tiny tasks must not crowd out the evidence. */
static void thin_out_tasks(const struct window_request *request, GPtrArray *records,
                           struct cast *cast) {
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    guint kept = 0;
    ARRAY_FOREACH (struct record, record, records) {
        if (!is_task(record))
            records->pdata[kept++] = record;
        else if (record->time_ns + BASELINE_NS >= request->begin_ns)
            g_ptr_array_add(tasks, record);
    }
    g_ptr_array_set_size(records, (int)kept);
    if (tasks->len > TASKS_MAX)
        g_ptr_array_sort(tasks, compare_longest_first);
    ARRAY_FOREACH (struct record, task, tasks) {
        if (task_index < TASKS_MAX)
            g_ptr_array_add(records, task);
        else
            cast->dropped_tasks +=
                is_during(task, request->spike) && task->tid == request->spike->tid;
    }
}

static void sort_out(struct casting *casting, const struct record *record) {
    const struct window_request *request = casting->request;
    if (record->type == RECORD_OCCUPANT) {
        if (is_during(record, request->spike))
            g_ptr_array_add(casting->cast.extras, (gpointer)record);
        return;
    }
    const struct process *process = process_find(request->processes, record->pid);
    if (!process || !(process->watches & request->watch_bit) ||
        record->time_ns < process->since_ns || record_begin_ns(record) > request->end_ns)
        return;

    /* The THREAD record of one that has exited carries the time of its creation. */
    if (record->time_ns >= request->begin_ns || record->type == RECORD_THREAD)
        assign(casting, process, record);
    else if (record->type == RECORD_STITCH)
        g_ptr_array_add(casting->stitches, (gpointer)record);
    else if (record->tid == request->spike->tid &&
             record->time_ns + BASELINE_NS >= request->begin_ns)
        g_ptr_array_add(casting->past, (gpointer)record);
}

static void promote(struct casting *casting, uint32_t tid) {
    struct role *role = g_hash_table_lookup(casting->roles, GUINT_TO_POINTER(tid));
    if (!role || role->is_principal || casting->principals->len >= PRINCIPALS_MAX)
        return;
    role->is_principal = true;
    g_ptr_array_add(casting->principals, role);
}

/* The id of a thread that has exited, from the one that it had in its own namespace. */
static uint32_t departed_tid(const struct casting *casting, uint32_t pid, uint32_t inner_tid) {
    ARRAY_FOREACH (const struct record_thread, thread, casting->renumbered)
        if (thread->head.pid == pid && thread->inner_tid == inner_tid)
            return thread->head.tid;
    return inner_tid;
}

static void follow(struct casting *casting, const struct record *record) {
    if (record->type == RECORD_WAKE)
        promote(casting, ((const struct record_wake *)record)->waker.tid);
    if (record->type != RECORD_WAIT)
        return;
    const struct record_wait *wait = (const struct record_wait *)record;
    promote(casting, wait->predecessor.tid);
    if (!wait->lock_owner)
        return;
    const struct process *process = process_find(casting->request->processes, record->pid);
    const struct thread *owner = process_thread_by_inner_id(process, wait->lock_owner);
    promote(casting, owner ? owner->tid : departed_tid(casting, record->pid, wait->lock_owner));
}

/* Threads that queued for the same lock make a convoy. */
static void follow_queue(struct casting *casting, const struct record *record) {
    const struct record_wait *wait = as_futex_wait(record);
    if (!wait || !g_hash_table_add(casting->futexes, GSIZE_TO_POINTER(wait->arguments[0])))
        return;
    ARRAY_FOREACH (const struct record_wait, other, casting->futex_waits)
        if (other->arguments[0] == wait->arguments[0] && other->head.pid == record->pid &&
            casting->principals->len < PRINCIPALS_MAX / 2)
            promote(casting, other->head.tid);
}

static void find_principals(struct casting *casting) {
    const struct spike *spike = casting->request->spike;
    promote(casting, spike->tid);
    ARRAY_FOREACH (const struct role, role, casting->principals) {
        ARRAY_FOREACH (const struct record, record, role->records)
            if (is_during(record, spike))
                follow(casting, record);
        ARRAY_FOREACH (const struct record, record, role->records)
            if (role->tid == spike->tid && is_during(record, spike))
                follow_queue(casting, record);
    }
}

static int compare_newest_first(gconstpointer a, gconstpointer b) {
    uint64_t first = (*(const struct record *const *)a)->time_ns;
    uint64_t second = (*(const struct record *const *)b)->time_ns;
    return (first < second) - (first > second);
}

static void add_newest(GPtrArray *to, GPtrArray *records, size_t records_max, size_t stacks_max) {
    g_ptr_array_sort(records, compare_newest_first);
    size_t stacks = 0;
    for (guint i = 0; i < MIN(records->len, records_max) && stacks < stacks_max; i++) {
        const struct record_stacks *has_stacks = record_stacks(records->pdata[i]);
        stacks += has_stacks && has_stacks->user;
        g_ptr_array_add(to, records->pdata[i]);
    }
}

/* Under --thread, the others are only there to be named if they are to blame. */
static void add_extra(struct casting *casting, const struct role *role) {
    const struct window_request *request = casting->request;
    bool shows_all = shows_every_thread(request->spike) &&
                     (request->spike->ongoing || request->options->threads->len == 0);
    ARRAY_FOREACH (struct record, record, role->records) {
        bool is_evidence =
            record->type == RECORD_SIGNAL ||
            (record->type == RECORD_SAMPLE && request->spike->trigger != TRIGGER_DUMP &&
             is_during(record, request->spike));
        if (role->is_of_interest || shows_all || is_evidence)
            g_ptr_array_add(casting->cast.extras, record);
    }
}

struct cast cast_choose(const struct window_request *request) {
    g_autoptr(GHashTable) roles = g_hash_table_new_full(NULL, NULL, NULL, free_role);
    g_autoptr(GHashTable) futexes = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) principals = g_ptr_array_new();
    g_autoptr(GPtrArray) past = g_ptr_array_new();
    g_autoptr(GPtrArray) stitches = g_ptr_array_new();
    g_autoptr(GPtrArray) futex_waits = g_ptr_array_new();
    g_autoptr(GPtrArray) renumbered = g_ptr_array_new();
    struct casting casting = {
        .request = request,
        .roles = roles,
        .principals = principals,
        .past = past,
        .stitches = stitches,
        .futex_waits = futex_waits,
        .renumbered = renumbered,
        .futexes = futexes,
        .cast = {.principals = g_ptr_array_new(), .extras = g_ptr_array_new()},
    };

    g_autoptr(GPtrArray) records = ring_collect(request->ring, request->watch_bit,
                                                minus_or_zero(request->begin_ns, BASELINE_NS));
    thin_out_tasks(request, records, &casting.cast);
    ARRAY_FOREACH (const struct record, record, records)
        sort_out(&casting, record);
    find_principals(&casting);

    ARRAY_FOREACH (const struct role, role, principals)
        add_newest(casting.cast.principals, role->records, SIZE_MAX, SIZE_MAX);
    add_newest(casting.cast.principals, past, BASELINE_RECORDS, BASELINE_STACKS);
    add_newest(casting.cast.extras, stitches, STITCH_RECORDS, SIZE_MAX);
    TABLE_FOREACH (const struct role, role, roles)
        if (!role->is_principal)
            add_extra(&casting, role);
    return casting.cast;
}

void cast_clear(struct cast *cast) {
    g_clear_pointer(&cast->principals, g_ptr_array_unref);
    g_clear_pointer(&cast->extras, g_ptr_array_unref);
}
