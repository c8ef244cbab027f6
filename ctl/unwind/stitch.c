#include "unwind/stitch.h"

#include "symbols/sorted.h"

#define NESTING_MAX 16
/* In all the stacks of a snapshot. */
#define STITCHED_FRAMES_MAX (1U << 20)

/* Parallel work, from its start to the last time that a piece of it is known to have run. */
struct work {
    const struct record_stitch *spawn;
    uint64_t until_ns;
};

struct piece {
    struct work *work; /* NULL if its start was not recorded */
    const struct record_stitch *enter;
};

/* A stack that a thread had from one time to another. */
struct sighting {
    uint64_t from_ns;
    uint64_t to_ns;
    guint stack;
};

struct thread {
    GArray *pieces;    /* struct piece: those it is in, innermost last */
    GArray *sightings; /* in order of time */
};

struct stitcher {
    const GPtrArray *captured;
    GArray *walks;
    GHashTable *threads;     /* by tid */
    GHashTable *latest_work; /* by its spawn record's process and token */
    GPtrArray *works;
    struct piece *piece_of; /* for each stack: the piece of another thread's work that it is in */
    size_t frames_left;
};

static guint token_hash(gconstpointer key) {
    return g_int64_hash(&((const struct record_stitch *)key)->token);
}

static gboolean token_equal(gconstpointer a, gconstpointer b) {
    const struct record_stitch *first = a;
    const struct record_stitch *second = b;
    return first->token == second->token && first->head.pid == second->head.pid;
}

static void thread_free(gpointer data) {
    struct thread *thread = data;
    g_array_unref(thread->pieces);
    g_array_unref(thread->sightings);
    g_free(thread);
}

static struct thread *thread_of(struct stitcher *stitcher, uint32_t tid) {
    struct thread *thread = g_hash_table_lookup(stitcher->threads, GUINT_TO_POINTER(tid));
    if (!thread) {
        thread = g_new(struct thread, 1);
        thread->pieces = g_array_new(FALSE, FALSE, sizeof(struct piece));
        thread->sightings = g_array_new(FALSE, FALSE, sizeof(struct sighting));
        g_hash_table_insert(stitcher->threads, GUINT_TO_POINTER(tid), thread);
    }
    return thread;
}

static void extend(struct work *work, uint64_t time_ns) {
    if (work)
        work->until_ns = MAX(work->until_ns, time_ns);
}

static void see_stitch(struct stitcher *stitcher, const struct record_stitch *record) {
    GArray *pieces = thread_of(stitcher, record->head.tid)->pieces;
    if (record->kind == STITCH_SPAWN) {
        struct work *work = g_new(struct work, 1);
        *work = (struct work){record, record->head.time_ns};
        g_ptr_array_add(stitcher->works, work);
        g_hash_table_replace(stitcher->latest_work, (gpointer)record, work);
        return;
    }

    struct piece piece = {g_hash_table_lookup(stitcher->latest_work, record), record};
    extend(piece.work, record->head.time_ns);
    if (record->kind == STITCH_ENTER) {
        if (pieces->len == NESTING_MAX)
            g_array_remove_index(pieces, 0);
        g_array_append_val(pieces, piece);
        return;
    }
    /* Leaving a piece also ends those inside it whose own end was lost. */
    for (guint i = pieces->len; record->kind == STITCH_LEAVE && i > 0; i--) {
        if (g_array_index(pieces, struct piece, i - 1).enter->token == record->token) {
            g_array_set_size(pieces, i - 1);
            break;
        }
    }
}

static void see_stack(struct stitcher *stitcher, const struct record *record, guint stack) {
    const struct stored_stack *stored = stitcher->captured->pdata[stack];
    struct thread *thread = thread_of(stitcher, stored->tid);
    struct sighting sighting = {record->time_ns, record->time_ns, stack};
    if (record->type == RECORD_WAIT)
        sighting.from_ns = ((const struct record_wait *)record)->off_ns;
    g_array_append_val(thread->sightings, sighting);

    for (guint i = 0; i < thread->pieces->len; i++) {
        struct piece piece = g_array_index(thread->pieces, struct piece, i);
        extend(piece.work, record->time_ns);
        if (piece.work && piece.work->spawn->head.tid != stored->tid)
            stitcher->piece_of[stack] = piece;
    }
}

/* The starting thread's last stack up to the given time, else its first one after, provided that
 * the work was under way then. */
static const struct sighting *starter_sighting(struct stitcher *stitcher, const struct work *work,
                                               uint64_t time_ns) {
    const GArray *sightings = thread_of(stitcher, work->spawn->head.tid)->sightings;
    const struct sighting *all = (const struct sighting *)sightings->data;
    size_t after = count_up_to(all, sightings->len, sizeof *all, time_ns);
    for (size_t i = after > 0 ? after - 1 : 0; i <= after && i < sightings->len; i++)
        if (all[i].to_ns >= work->spawn->head.time_ns && all[i].from_ns <= work->until_ns)
            return &all[i];
    return NULL;
}

/* The index of the thread's first own frame whose stack pointer is above `limit`. */
static guint first_frame_above(const GArray *frames, uint64_t limit) {
    for (guint i = 0; i < frames->len; i++) {
        const struct walked_frame *frame = &g_array_index(frames, struct walked_frame, i);
        if (frame->stack_pointer > limit || (frame->place.flags & PLACE_STITCHED))
            return i;
    }
    return frames->len;
}

static void stitch(struct stitcher *stitcher, guint stack, unsigned nesting) {
    struct piece piece = stitcher->piece_of[stack];
    stitcher->piece_of[stack].work = NULL;
    if (!piece.work || nesting > NESTING_MAX)
        return;
    const struct stored_stack *stored = stitcher->captured->pdata[stack];
    const struct sighting *sighting = starter_sighting(stitcher, piece.work, stored->time_ns);
    if (!sighting || sighting->stack == stack)
        return;
    stitch(stitcher, sighting->stack, nesting + 1);

    struct walk *worker = &g_array_index(stitcher->walks, struct walk, stack);
    const struct walk *starter = &g_array_index(stitcher->walks, struct walk, sighting->stack);
    guint kept = first_frame_above(worker->frames, piece.enter->stack_pointer);
    guint first = first_frame_above(starter->frames, piece.work->spawn->stack_pointer - 1);
    if (kept == 0 || kept == worker->frames->len || first == starter->frames->len ||
        starter->frames->len - first > stitcher->frames_left)
        return;

    stitcher->frames_left -= starter->frames->len - first;
    g_array_set_size(worker->frames, kept);
    for (guint i = first; i < starter->frames->len; i++) {
        struct walked_frame frame = g_array_index(starter->frames, struct walked_frame, i);
        frame.place.flags |= PLACE_STITCHED;
        g_array_append_val(worker->frames, frame);
    }
    worker->end = starter->end;
}

static void sort_sightings(G_GNUC_UNUSED gpointer tid, gpointer thread,
                           G_GNUC_UNUSED gpointer user) {
    g_array_sort(((struct thread *)thread)->sightings, by_leading_number);
}

void stitch_walks(const GPtrArray *records, const GPtrArray *captured, GArray *walks) {
    g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
    g_autoptr(GHashTable) latest_work = g_hash_table_new(token_hash, token_equal);
    g_autoptr(GPtrArray) works = g_ptr_array_new_with_free_func(g_free);
    g_autofree struct piece *piece_of = g_new0(struct piece, captured->len + 1);
    struct stitcher stitcher = {captured,           walks, threads, latest_work, works, piece_of,
                                STITCHED_FRAMES_MAX};

    for (guint i = 0; i < records->len; i++) {
        const struct record *record = records->pdata[i];
        const struct record_stacks *stacks = record_stacks(record);
        if (record->type == RECORD_STITCH)
            see_stitch(&stitcher, (const struct record_stitch *)record);
        else if (works->len > 0 && stacks && stacks->user > 0 && stacks->user <= captured->len)
            see_stack(&stitcher, record, stacks->user - 1);
    }
    g_hash_table_foreach(threads, sort_sightings, NULL);
    for (guint i = 0; i < captured->len; i++)
        stitch(&stitcher, i, 0);
}
