#include "explain/contrast.h"

#include "common/clock.h"
#include "explain/frames.h"

#define DIFFERENCES_MAX 20
/* With fewer ordinary frames, a function is missing from them by chance. */
#define FRAMES_TO_KNOW_THE_PATH 5

static bool is_ordinary(const struct verdict *verdict, const struct record_span *span) {
    const struct window_info *info = verdict->snapshot->info;
    struct interval when = span_interval(span);
    return span_is_of_series(span, info) && span->flags == 0 && interval_ns(when) > 0 &&
           interval_ns(when) < info->threshold_ns &&
           interval_ns(interval_common(when, verdict->when)) == 0;
}

/* The ordinary frames of which the timeline knows enough to compare, in order and apart. */
static GArray *ordinary_frames(const struct verdict *verdict) {
    const struct timeline *slow = verdict->history->slow;
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct interval));
    uint64_t seen_ns = 0;
    for (guint i = 0; i < slow->spans->len; i++) {
        struct interval when = span_interval(slow->spans->pdata[i]);
        if (when.begin_ns < seen_ns || !is_ordinary(verdict, slow->spans->pdata[i]))
            continue;
        seen_ns = when.end_ns;
        AUTO(profile) profile = profile_new(slow, &when, 1);
        if (profile->state_ns[STATE_UNKNOWN] <= profile->total_ns / 2)
            g_array_append_val(frames, when);
    }
    return frames;
}

static void difference_clear(gpointer data) {
    g_free(((struct difference *)data)->name);
}

static void difference_free(gpointer data) {
    difference_clear(data);
    g_free(data);
}

/* Name and branch -> struct difference. */
static GHashTable *ledger_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, difference_free);
}

static struct difference *ledger_entry(GHashTable *ledger, const char *name, const char *branch) {
    g_autofree char *key = g_strconcat(name, "\n", branch, NULL);
    struct difference *entry = g_hash_table_lookup(ledger, key);
    if (!entry) {
        entry = g_new0(struct difference, 1);
        entry->name = g_strdup(name);
        entry->branch = branch;
        g_hash_table_insert(ledger, g_steal_pointer(&key), entry);
    }
    return entry;
}

static int by_excess(gconstpointer a, gconstpointer b) {
    const struct difference *first = a;
    const struct difference *second = b;
    uint64_t first_ns = first->spike_ns - first->usual_ns;
    uint64_t second_ns = second->spike_ns - second->usual_ns;
    if (first_ns != second_ns)
        return first_ns > second_ns ? -1 : 1;
    return g_strcmp0(first->name, second->name);
}

static GArray *notable_differences(GHashTable *ledger, uint64_t duration_ns) {
    GArray *differences = g_array_new(FALSE, FALSE, sizeof(struct difference));
    g_array_set_clear_func(differences, difference_clear);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, ledger);
    for (gpointer value = NULL; g_hash_table_iter_next(&entries, NULL, &value);) {
        struct difference difference = *(struct difference *)value;
        if (minus_or_zero(difference.spike_ns, difference.usual_ns) > duration_ns / 100) {
            difference.name = g_strdup(difference.name);
            g_array_append_val(differences, difference);
        }
    }
    g_array_sort(differences, by_excess);
    g_array_set_size(differences, MIN(differences->len, DIFFERENCES_MAX));
    return differences;
}

static GHashTable *functions_in(const struct profile *profile) {
    GHashTable *functions = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < profile->shares->len; i++) {
        const struct stack *stack = ((const struct share *)profile->shares->pdata[i])->stack;
        for (size_t k = 0; stack && k < stack->depth; k++)
            if (stack->frames[k]->function)
                g_hash_table_add(functions, (gpointer)stack->frames[k]->function);
    }
    return functions;
}

/* Where the stack leaves the functions of ordinary frames, if that is further out than `place`. */
static const char *branch_of(const struct stack *stack, size_t place, GHashTable *ordinary) {
    for (size_t i = stack->depth - 1; i > place && g_hash_table_size(ordinary) > 0; i--) {
        const struct frame *frame = stack->frames[i];
        if (frame->function && !frame_is_runtime(frame) && !frame_is_entry(frame) &&
            !g_hash_table_contains(ordinary, frame->function))
            return frame->function;
    }
    return NULL;
}

static void charge_functions(GHashTable *ledger, const struct profile *profile,
                             GHashTable *ordinary, bool is_usual) {
    for (guint i = 0; i < profile->shares->len; i++) {
        const struct share *share = profile->shares->pdata[i];
        if (!share->stack || cause_is_external(share->cause))
            continue;
        size_t place = stack_place(share->stack);
        g_autofree char *name = frame_function_name(share->stack->frames[place]);
        struct difference *entry =
            ledger_entry(ledger, name, branch_of(share->stack, place, ordinary));
        entry->module = share->stack->frames[place]->module;
        *(is_usual ? &entry->usual_ns : &entry->spike_ns) += share->ns;
    }
}

static int by_begin(gconstpointer a, gconstpointer b) {
    uint64_t first = (*(const struct record_span *const *)a)->begin_ns;
    uint64_t second = (*(const struct record_span *const *)b)->begin_ns;
    return (first > second) - (first < second);
}

/* The thread's tasks in order of their beginning, without those that are the frames themselves. */
static GPtrArray *tasks_of(const struct verdict *verdict) {
    const GPtrArray *spans = verdict->history->slow->spans;
    GPtrArray *tasks = g_ptr_array_new();
    for (guint i = 0; i < spans->len; i++) {
        struct record_span *span = spans->pdata[i];
        if (span->trigger == TRIGGER_TASK && !span_is_of_series(span, verdict->snapshot->info))
            g_ptr_array_add(tasks, span);
    }
    g_ptr_array_sort(tasks, by_begin);
    return tasks;
}

/* Charges each frame with the tasks that began in it. A task within another of the same name, or
 * reported twice because it was still open, counts once. */
static void charge_tasks(GHashTable *ledger, const GPtrArray *tasks, const struct interval *frames,
                         size_t count, bool is_usual) {
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    size_t frame = 0;
    for (guint i = 0; i < tasks->len; i++) {
        struct record_span *task = tasks->pdata[i];
        while (frame < count && frames[frame].end_ns <= task->begin_ns)
            frame++;
        if (frame == count || task->begin_ns < frames[frame].begin_ns)
            continue;

        struct interval when = interval_common(span_interval(task), frames[frame]);
        const struct record_span *before = g_hash_table_lookup(latest, task->name);
        if (before && before->begin_ns >= frames[frame].begin_ns)
            when.begin_ns = MAX(when.begin_ns, before->head.time_ns);
        if (interval_ns(when) == 0)
            continue;
        g_hash_table_insert(latest, task->name, task);
        struct difference *entry = ledger_entry(ledger, task->name, NULL);
        if (is_usual)
            entry->usual_ns += interval_ns(when) / count;
        else
            entry->spike_ns += interval_ns(when);
    }
}

void verdict_add_contrast(struct verdict *verdict) {
    g_autoptr(GArray) ordinary = ordinary_frames(verdict);
    const struct interval *frames = (const struct interval *)ordinary->data;
    verdict->ordinary_frames = ordinary->len;
    verdict->usual = profile_new(verdict->history->slow, frames, ordinary->len);
    profile_average(verdict->usual, ordinary->len);

    g_autoptr(GHashTable) functions = ledger_new();
    g_autoptr(GHashTable) seen = functions_in(verdict->usual);
    if (ordinary->len < FRAMES_TO_KNOW_THE_PATH)
        g_hash_table_remove_all(seen);
    charge_functions(functions, verdict->profile, seen, false);
    charge_functions(functions, verdict->usual, seen, true);
    verdict->functions = notable_differences(functions, verdict->profile->total_ns);

    g_autoptr(GPtrArray) spans = tasks_of(verdict);
    g_autoptr(GHashTable) tasks = ledger_new();
    charge_tasks(tasks, spans, &verdict->when, 1, false);
    charge_tasks(tasks, spans, frames, ordinary->len, true);
    verdict->tasks = notable_differences(tasks, verdict->profile->total_ns);
}
