/* The report on one spike. Its times are nanoseconds from the spike's beginning. */
#include <inttypes.h>

#include "common/foreach.h"
#include "explain/frames.h"
#include "export/threads.h"
#include "render/verdict_json.h"
#include "render/wording.h"
#include "report/cards.h"
#include "report/report.h"

struct painter {
    const struct verdict *verdict;
    struct call_tree *tree;
};

static int64_t relative_ns(const struct painter *painter, uint64_t time_ns) {
    return (int64_t)(time_ns - painter->verdict->when.begin_ns);
}

static void set_time(const struct painter *painter, json_object *json, const char *key,
                     uint64_t time_ns) {
    json_object_object_add(json, key, json_object_new_int64(relative_ns(painter, time_ns)));
}

/* Takes `rows`, JSON values that each start with a comma, and sets them as an array. As json-c
 * objects the numbers of a long history would take twenty times the memory. */
static void set_rows(json_object *json, const char *key, GString *rows) {
    g_string_append_c(g_string_overwrite(rows, 0, "["), ']');
    json_object_set_serializer(json_set_array(json, key), json_object_userdata_to_json_string,
                               g_string_free(rows, FALSE), json_object_free_userdata);
}

static int place_of(const struct painter *painter, const struct stack *stack) {
    return stack ? (int)call_tree_add_site(painter->tree, stack->frames[stack_place(stack)]) : -1;
}

static void set_segments(const struct painter *painter, json_object *json,
                         const struct timeline *thread) {
    GString *rows = g_string_new(NULL);
    for (guint i = 0; i < thread->segments->len; i++) {
        const struct segment *segment = segment_at(thread->segments, i);
        guint user = call_tree_add_user(painter->tree, segment->stack);
        guint kernel =
            call_tree_add_kernel(painter->tree, CALL_ROOT, segment->evidence, segment->cause);
        g_string_append_printf(rows, ",[%" PRId64 ",%" PRIu64 ",%u,%u,%u,%u,%d,%d]",
                               relative_ns(painter, segment->when.begin_ns),
                               interval_ns(segment->when), segment->state, segment->cause, user,
                               kernel, place_of(painter, segment->stack), segment->estimated);
    }
    set_rows(json, "segments", rows);
}

static void add_spans(const struct painter *painter, json_object *array,
                      const struct timeline *thread) {
    g_autoptr(GPtrArray) spans = thread_spans(thread);
    ARRAY_FOREACH (const struct record_span, span, spans) {
        json_object *json = json_append_object(array);
        json_set_text(json, "kind", trigger_kind_name(span->trigger));
        json_set_text(json, "name", span->name);
        set_time(painter, json, "begin", span->begin_ns);
        set_time(painter, json, "end", span->head.time_ns);
        if (span->flags & (SPAN_OPEN | SPAN_AT_LEAST))
            json_set_bool(json, "unfinished", true);
        if (thread == painter->verdict->history->slow &&
            span_is_of_series(span, painter->verdict->snapshot->info))
            json_set_bool(json, "in_series", true);
    }
}

static void add_wakes(const struct painter *painter, json_object *array,
                      const struct timeline *thread) {
    g_autoptr(GPtrArray) wakes = thread_wakes(thread);
    ARRAY_FOREACH (const struct record_wake, wake, wakes) {
        g_autofree char *name = g_strndup(wake->waker.name, sizeof wake->waker.name);
        json_object *json = json_append_object(array);
        set_time(painter, json, "time", wake->head.time_ns);
        json_set_number(json, "tid", wake->waker.tid);
        json_set_text(json, "name", name);
    }
}

static void add_threads(const struct painter *painter, json_object *array) {
    g_autoptr(GPtrArray) threads = threads_within(painter->verdict, REACH_IDLE);
    ARRAY_FOREACH (const struct timeline, thread, threads) {
        g_autofree char *name = thread_label(thread);
        json_object *json = json_append_object(array);
        json_set_number(json, "tid", thread->tid);
        json_set_text(json, "name", name);
        json_set_bool(json, "idle", thread->idle);
        set_segments(painter, json, thread);
        add_spans(painter, json_set_array(json, "spans"), thread);
        add_wakes(painter, json_set_array(json, "wakes"), thread);
    }
}

static void set_usual(const struct painter *painter, json_object *json) {
    GString *rows = g_string_new(NULL);
    ARRAY_FOREACH (const struct share, share, painter->verdict->usual->shares)
        g_string_append_printf(rows, ",[%" PRIu64 ",%u,%u,%u]", share->ns, share->state,
                               share->cause, call_tree_add_user(painter->tree, share->stack));
    set_rows(json, "usual", rows);
}

static void add_site(json_object *sites, const struct call_site *site) {
    json_object *json = json_append_object(sites);
    json_set_text(json, "name", site->name);
    json_set_text(json, "module", path_tail(site->module));
    json_set_text(json, "file", path_tail(site->file));
    json_set_number(json, "line", site->line);
    json_set_bool(json, "runtime", site->in_kernel || frame_is_runtime(site->frame));
    if (site->frame && site->frame->guessed)
        json_set_bool(json, "guessed", true);
    if (site->frame && !site->frame->function) {
        g_autofree char *function = frame_function_name(site->frame);
        json_set_text(json, "function", function);
    }
}

static void set_tables(json_object *json, const struct call_tree *tree) {
    json_object *sites = json_set_array(json, "sites");
    for (guint i = 0; i < tree->sites->len; i++)
        add_site(sites, call_site_at(tree, i));
    GString *nodes = g_string_new(NULL);
    for (guint i = 0; i < tree->nodes->len; i++) {
        struct call_node node = g_array_index(tree->nodes, struct call_node, i);
        g_string_append_printf(nodes, ",[%u,%u]", node.parent, node.site);
    }
    set_rows(json, "nodes", nodes);

    json_object *states = json_set_array(json, "states");
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        json_object_array_add(states, json_text(thread_state_name(state)));
    json_object *causes = json_set_array(json, "causes");
    for (enum cause cause = 0; cause < CAUSES; cause++)
        json_object_array_add(causes, json_text(cause_name(cause)));
}

/* The stacks of `show --json` are in the cards already. */
static json_object *verdict_without_stacks(const struct verdict *verdict) {
    json_object *json = verdict_to_json(verdict);
    static const char *const keys[] = {"stack", "kernel_stack", "chain", "threads", "idle_threads"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        json_object_object_del(json, keys[i]);
    return json;
}

json_object *report_of_spike(const struct snapshot *snapshot) {
    AUTO(verdict) verdict = verdict_new(snapshot);
    AUTO(call_tree) tree = call_tree_new(snapshot, CALLS_TELLING);
    struct painter painter = {verdict, tree};
    g_autofree char *headline = wording_headline(snapshot->info);

    json_object *json = json_object_new_object();
    json_set_text(json, "kind", "spike");
    json_set_text(json, "headline", headline);
    json_object_object_add(json, "verdict", verdict_without_stacks(verdict));
    set_time(&painter, json, "window_begin", snapshot->info->window_begin_ns);
    set_time(&painter, json, "window_end", snapshot->info->window_end_ns);
    cards_add(json_set_array(json, "cards"), verdict, tree);
    add_threads(&painter, json_set_array(json, "threads"));
    set_usual(&painter, json);
    set_tables(json, tree);
    return json;
}
