#include "explain/roster.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/text.h"
#include "explain/frames.h"

static void activity_clear(gpointer data) {
    profile_free(((struct activity *)data)->profile);
}

static struct activity activity_of(const struct verdict *verdict, const struct timeline *thread) {
    struct profile *profile = profile_new(thread, &verdict->when, 1);
    struct activity activity = {thread, profile, .finding = {0}};
    const struct share *largest = profile->shares->len ? profile->shares->pdata[0] : NULL;
    activity.finding = finding_of_known_time(verdict->history, profile);
    if (activity.finding.state == STATE_UNKNOWN && largest)
        activity.finding = finding_of_cause(verdict->history, profile, NULL, largest->cause);
    if (activity.finding.cause != CAUSE_COMPUTE &&
        profile->cause_ns[CAUSE_COMPUTE] > profile->total_ns / 200)
        activity.work = finding_of_cause(verdict->history, profile, NULL, CAUSE_COMPUTE);
    return activity;
}

static int by_running_time(gconstpointer a, gconstpointer b) {
    uint64_t first = ((const struct activity *)a)->profile->state_ns[STATE_RUNNING];
    uint64_t second = ((const struct activity *)b)->profile->state_ns[STATE_RUNNING];
    return (first < second) - (first > second);
}

static int by_count(gconstpointer a, gconstpointer b) {
    uint64_t first = ((const struct idlers *)a)->count;
    uint64_t second = ((const struct idlers *)b)->count;
    return (first < second) - (first > second);
}

static const struct stack *last_stack(const struct timeline *thread) {
    for (guint i = thread->segments->len; i-- > 0;)
        if (segment_at(thread->segments, i)->stack)
            return segment_at(thread->segments, i)->stack;
    return NULL;
}

static void add_idler(struct roster *roster, GHashTable *numbers, const struct stack *stack) {
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, stack));
    if (number == 0) {
        struct idlers group = {.stack = stack};
        number = g_array_append_val(roster->idle, group)->len;
        g_hash_table_insert(numbers, (gpointer)stack, GUINT_TO_POINTER(number));
    }
    g_array_index(roster->idle, struct idlers, number - 1).count++;
    roster->idle_count++;
}

struct roster *roster_new(const struct verdict *verdict) {
    struct roster *roster = g_new0(struct roster, 1);
    roster->active = g_array_new(FALSE, FALSE, sizeof(struct activity));
    g_array_set_clear_func(roster->active, activity_clear);
    roster->idle = g_array_new(FALSE, FALSE, sizeof(struct idlers));
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < verdict->history->timelines->len; i++) {
        const struct timeline *thread = timeline_at(verdict->history, i);
        if (thread->idle) {
            add_idler(roster, numbers, last_stack(thread));
        } else {
            struct activity activity = activity_of(verdict, thread);
            g_array_append_val(roster->active, activity);
        }
    }
    g_array_sort(roster->active, by_running_time);
    g_array_sort(roster->idle, by_count);
    return roster;
}

void roster_free(struct roster *roster) {
    if (!roster)
        return;
    g_array_unref(roster->active);
    g_array_unref(roster->idle);
    g_free(roster);
}

static bool is_chosen(const struct timeline *thread, const GPtrArray *globs) {
    char tid[16];
    snprintf(tid, sizeof tid, "%" PRIu32, thread->tid);
    if (globs->len == 0)
        return !thread->idle;
    return text_matches_any(globs, thread->name) || text_matches_any(globs, tid);
}

static bool touches_module(const struct stack *stack, const GPtrArray *globs) {
    for (size_t i = 0; stack && i < stack->depth; i++)
        if (stack->frames[i]->module && module_matches(globs, stack->frames[i]->module))
            return true;
    return false;
}

static char *row_name(enum grouping grouping, const struct timeline *thread,
                      const struct stack *stack) {
    if (grouping == GROUP_BY_THREAD)
        return g_strdup(thread->name);
    if (!stack)
        return g_strdup("(no stack)");
    const struct frame *frame = stack->frames[stack_place(stack)];
    if (grouping == GROUP_BY_MODULE)
        return g_strdup(frame->module ? path_tail(frame->module) : "(no module)");
    return frame_function_name(frame);
}

static void row_free(gpointer data) {
    g_free(((struct breakdown_row *)data)->name);
    g_free(data);
}

static guint row_hash(gconstpointer key) {
    const struct breakdown_row *row = key;
    return g_str_hash(row->name) + row->tid;
}

static gboolean row_equal(gconstpointer a, gconstpointer b) {
    const struct breakdown_row *first = a;
    const struct breakdown_row *second = b;
    return first->tid == second->tid && g_str_equal(first->name, second->name);
}

static int by_total(gconstpointer a, gconstpointer b) {
    uint64_t first = (*(const struct breakdown_row *const *)a)->total_ns;
    uint64_t second = (*(const struct breakdown_row *const *)b)->total_ns;
    return (first < second) - (first > second);
}

static void add_thread(GPtrArray *rows, GHashTable *known, const struct timeline *thread,
                       const struct profile *profile, const struct breakdown_options *options) {
    for (guint i = 0; i < profile->shares->len; i++) {
        const struct share *share = profile->shares->pdata[i];
        if (options->modules->len > 0 && !touches_module(share->stack, options->modules))
            continue;
        g_autofree char *name = row_name(options->grouping, thread, share->stack);
        struct breakdown_row key = {.name = name,
                                    .tid = options->grouping == GROUP_BY_THREAD ? thread->tid : 0};
        struct breakdown_row *row = g_hash_table_lookup(known, &key);
        if (!row) {
            row = g_memdup2(&key, sizeof key);
            row->name = g_steal_pointer(&name);
            g_hash_table_add(known, row);
            g_ptr_array_add(rows, row);
        }
        row->state_ns[share->state] += share->ns;
        row->total_ns += share->ns;
    }
}

GPtrArray *breakdown_new(const struct verdict *verdict, const struct breakdown_options *options) {
    GPtrArray *rows = g_ptr_array_new_with_free_func(row_free);
    g_autoptr(GHashTable) known = g_hash_table_new(row_hash, row_equal);
    for (guint i = 0; i < verdict->history->timelines->len; i++) {
        const struct timeline *thread = timeline_at(verdict->history, i);
        if (is_chosen(thread, options->threads)) {
            AUTO(profile) profile = profile_new(thread, &verdict->when, 1);
            add_thread(rows, known, thread, profile, options);
        }
    }
    g_ptr_array_sort(rows, by_total);
    return rows;
}
