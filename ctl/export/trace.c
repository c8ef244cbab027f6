/* A trace of the window. Each thread has a track of states with its stacks below them, and further
 * tracks for its frames and tasks, which need not nest with either. */
#include <string.h>

#include "common/foreach.h"
#include "export/formats.h"
#include "export/threads.h"
#include "export/trace_events.h"
#include "render/wording.h"
#include "snapshot/summary.h"

/* No thread id reaches this, so multiples of it make ids for a thread's further tracks. */
#define TID_LIMIT (UINT64_C(1) << 22)
#define SPAN_TRACKS_MAX 64

struct tracer {
    struct trace trace;
    const struct verdict *verdict;
    struct interval window;
    struct call_tree *tree;
    GHashTable *named; /* ids of the threads that have a track */
    uint64_t next_rank;
};

/* A slice of a thread's own track: a state, or below it a function. */
struct piece {
    const struct segment *segment;
    guint site;
    bool is_state;
    struct slice slice;
};

static struct track track_of(const struct timeline *thread) {
    return (struct track){thread->pid, thread->tid};
}

static struct slice slice_within(const struct tracer *tracer, struct interval when) {
    struct interval part = interval_common(when, tracer->window);
    return (struct slice){.begin_us = microseconds(part.begin_ns),
                          .end_us = microseconds(part.begin_ns + interval_ns(part))};
}

static bool continues(const struct call_tree *tree, const struct piece *open,
                      const struct piece *next) {
    if (next->is_state)
        return open->slice.end_us == next->slice.begin_us &&
               open->segment->state == next->segment->state &&
               open->segment->cause == next->segment->cause;
    const struct call_site *before = call_site_at(tree, open->site);
    const struct call_site *after = call_site_at(tree, next->site);
    return strcmp(before->name, after->name) == 0 && strcmp(before->module, after->module) == 0;
}

/* `open` holds the index of the latest piece at each depth. */
static void add_piece(const struct call_tree *tree, GArray *pieces, GArray *open, guint depth,
                      struct piece piece) {
    struct piece *latest =
        depth < open->len ? &g_array_index(pieces, struct piece, g_array_index(open, guint, depth))
                          : NULL;
    if (latest && continues(tree, latest, &piece)) {
        latest->slice.end_us = piece.slice.end_us;
        return;
    }
    g_array_append_val(g_array_set_size(open, depth), pieces->len);
    g_array_append_val(pieces, piece);
}

static GArray *pieces_of(struct tracer *tracer, const struct timeline *thread) {
    GArray *pieces = g_array_new(FALSE, FALSE, sizeof(struct piece));
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i < thread->segments->len; i++) {
        const struct segment *segment = segment_at(thread->segments, i);
        struct slice slice = slice_within(tracer, segment->when);
        if (slice.begin_us == slice.end_us)
            continue;
        g_autoptr(GArray) path =
            call_tree_path(tracer->tree, call_tree_add_segment(tracer->tree, segment));
        add_piece(tracer->tree, pieces, open, 0,
                  (struct piece){.segment = segment, .is_state = true, .slice = slice});
        for (guint depth = 0; depth < path->len; depth++)
            add_piece(tracer->tree, pieces, open, depth + 1,
                      (struct piece){.site = g_array_index(path, guint, depth), .slice = slice});
        g_array_set_size(open, path->len + 1);
    }
    return pieces;
}

static void write_piece(struct tracer *tracer, struct track track, const struct piece *piece) {
    struct slice slice = piece->slice;
    if (piece->is_state) {
        g_autofree char *state = state_label(piece->segment->state, piece->segment->cause);
        slice.name = state;
        slice.category = "state";
        trace_slice(&tracer->trace, track, slice, NULL);
        return;
    }
    const struct call_site *site = call_site_at(tracer->tree, piece->site);
    json_object *arguments = json_object_new_object();
    json_set_text(arguments, "module", site->module);
    slice.name = site->name;
    slice.category = site->in_kernel ? "kernel" : "user";
    trace_slice(&tracer->trace, track, slice, arguments);
}

/* `ends` holds the end of each slice that is open on a track. */
static bool take_place(GArray *ends, struct slice slice) {
    while (ends->len > 0 && g_array_index(ends, uint64_t, ends->len - 1) <= slice.begin_us)
        g_array_set_size(ends, ends->len - 1);
    bool nests = ends->len == 0 || g_array_index(ends, uint64_t, ends->len - 1) >= slice.end_us;
    if (nests)
        g_array_append_val(ends, slice.end_us);
    return nests;
}

static struct track span_track(const struct timeline *thread, guint index) {
    return (struct track){thread->pid, thread->tid + (index + 1) * TID_LIMIT};
}

static void write_spans(struct tracer *tracer, const struct timeline *thread, const char *name) {
    g_autoptr(GPtrArray) tracks = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GPtrArray) spans = thread_spans(thread);
    ARRAY_FOREACH (const struct record_span, span, spans) {
        struct slice slice = slice_within(tracer, span_interval(span));
        if (slice.begin_us == slice.end_us)
            continue;
        slice.category = trigger_kind_name(span->trigger);
        slice.name = *span->name ? span->name : slice.category;
        for (guint i = 0; i < SPAN_TRACKS_MAX; i++) {
            if (i == tracks->len) {
                g_autofree char *title = g_strconcat(name, ": frames and tasks", NULL);
                trace_name_track(&tracer->trace, span_track(thread, i), title, tracer->next_rank++);
                g_ptr_array_add(tracks, g_array_new(FALSE, FALSE, sizeof(uint64_t)));
            }
            if (take_place(tracks->pdata[i], slice)) {
                trace_slice(&tracer->trace, span_track(thread, i), slice, NULL);
                break;
            }
        }
    }
}

static void write_notes(struct tracer *tracer, const struct timeline *thread) {
    ARRAY_FOREACH (const struct record_note, note, thread->records) {
        if (note->head.type != RECORD_NOTE || note->head.time_ns < tracer->window.begin_ns)
            continue;
        const char *value = note->text + strlen(note->text) + 1;
        g_autofree char *text = g_strconcat(note->text, *value ? "=" : "", value, NULL);
        trace_instant(&tracer->trace, track_of(thread), text, microseconds(note->head.time_ns));
    }
}

static void write_thread(struct tracer *tracer, const struct timeline *thread) {
    g_autofree char *name = thread_label(thread);
    write_spans(tracer, thread, name);
    trace_name_track(&tracer->trace, track_of(thread), name, tracer->next_rank++);
    g_hash_table_add(tracer->named, GUINT_TO_POINTER(thread->tid));
    g_autoptr(GArray) pieces = pieces_of(tracer, thread);
    for (guint i = 0; i < pieces->len; i++)
        write_piece(tracer, track_of(thread), &g_array_index(pieces, struct piece, i));
    write_notes(tracer, thread);
}

/* An arrow needs a slice to start from, which a waker outside the trace has to be given. */
static void write_wake(struct tracer *tracer, const struct record_wake *wake,
                       GHashTable *outsiders) {
    struct track waker = {wake->waker.pid, wake->waker.tid};
    uint64_t time_us = microseconds(wake->head.time_ns);
    if (!g_hash_table_contains(tracer->named, GUINT_TO_POINTER(wake->waker.tid))) {
        g_autofree char *name = g_strndup(wake->waker.name, sizeof wake->waker.name);
        if (g_hash_table_add(outsiders, GUINT_TO_POINTER(wake->waker.tid)))
            trace_name_track(&tracer->trace, waker, name, tracer->next_rank++);
        trace_slice(&tracer->trace, waker,
                    (struct slice){"state", "running", minus_or_zero(time_us, 1), time_us}, NULL);
    }
    trace_flow(&tracer->trace, waker, (struct track){wake->head.pid, wake->head.tid}, time_us);
}

static void write_wakes(struct tracer *tracer, const GPtrArray *threads) {
    g_autoptr(GHashTable) outsiders = g_hash_table_new(NULL, NULL);
    ARRAY_FOREACH (const struct timeline, thread, threads) {
        g_autoptr(GPtrArray) wakes = thread_wakes(thread);
        ARRAY_FOREACH (const struct record_wake, wake, wakes)
            if (wake->head.time_ns > tracer->window.begin_ns &&
                wake->head.time_ns < tracer->window.end_ns)
                write_wake(tracer, wake, outsiders);
    }
}

static void write_processes(struct tracer *tracer, const GPtrArray *threads) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    ARRAY_FOREACH (const struct timeline, thread, threads) {
        const char *name = history_process_name(tracer->verdict->history, thread->pid);
        if (name && g_hash_table_add(seen, GUINT_TO_POINTER(thread->pid)))
            trace_name_process(&tracer->trace, thread->pid, name);
    }
}

/* A track of its own marks the spike in the window, and gives the verdict. */
static void write_verdict(struct tracer *tracer) {
    const struct verdict *verdict = tracer->verdict;
    struct track track = span_track(verdict->history->slow, SPAN_TRACKS_MAX);
    struct slice slice = slice_within(tracer, verdict->when);
    slice.name = verdict->summary;
    slice.category = "spike";
    trace_name_track(&tracer->trace, track, "spike", tracer->next_rank++);
    trace_slice(&tracer->trace, track, slice, NULL);
}

void export_trace(FILE *out, const struct verdict *verdict, const GPtrArray *threads) {
    const struct window_info *info = verdict->snapshot->info;
    g_autofree char *headline = wording_headline(info);
    g_autoptr(json_object) about = json_object_new_object();
    json_set_text(about, "id", info->id);
    json_set_timestamp(about, "started", info->started_ns);
    json_set_text(about, "headline", headline);
    json_set_text(about, "summary", verdict->summary);

    AUTO(call_tree) tree = call_tree_new(verdict->snapshot, CALLS_ALL);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    struct tracer tracer = {.trace = trace_begin(out, about),
                            .verdict = verdict,
                            .window = {info->window_begin_ns, info->window_end_ns},
                            .tree = tree,
                            .named = named};
    write_processes(&tracer, threads);
    write_verdict(&tracer);
    ARRAY_FOREACH (const struct timeline, thread, threads)
        write_thread(&tracer, thread);
    write_wakes(&tracer, threads);
    trace_end(&tracer.trace);
}
