#include "ring/ring.h"

#include "common/foreach.h"
#include "ring/segment.h"

/* Each focus lane can count on this much. */
#define FOCUS_LANE_BYTES (128U << 10)

struct lane_key {
    uint64_t group; /* 0 for the lane of one thread */
    uint32_t tid;
    enum lane_kind kind;
};

struct lane {
    struct lane_key key;
    uint64_t watches;
    GQueue segments; /* oldest first */
    size_t bytes;
    uint64_t evicted_until_ns;
    uint64_t last_evicted_records;
};

struct ring {
    GHashTable *lanes;
    size_t limit_bytes;
    size_t focus_bytes;
    size_t shared_bytes;
    size_t thread_lanes;
};

static guint hash_key(gconstpointer pointer) {
    const struct lane_key *key = pointer;
    return g_int64_hash(&key->group) * 31 + key->tid * 3 + key->kind;
}

static gboolean keys_are_equal(gconstpointer first, gconstpointer second) {
    const struct lane_key *a = first;
    const struct lane_key *b = second;
    return a->group == b->group && a->tid == b->tid && a->kind == b->kind;
}

static void free_lane(gpointer pointer) {
    struct lane *lane = pointer;
    g_queue_clear_full(&lane->segments, g_free);
    g_free(lane);
}

struct ring *ring_new(size_t limit_bytes) {
    struct ring *ring = g_new0(struct ring, 1);
    ring->lanes = g_hash_table_new_full(hash_key, keys_are_equal, free_lane, NULL);
    ring->limit_bytes = limit_bytes;
    return ring;
}

void ring_free(struct ring *ring) {
    if (!ring)
        return;
    g_hash_table_unref(ring->lanes);
    g_free(ring);
}

size_t ring_limit(const struct ring *ring) {
    return ring->limit_bytes;
}

size_t ring_used(const struct ring *ring) {
    return ring->focus_bytes + ring->shared_bytes;
}

static size_t *side_of(struct ring *ring, const struct lane *lane) {
    return lane->key.kind == LANE_FOCUS ? &ring->focus_bytes : &ring->shared_bytes;
}

static void evict_oldest(struct ring *ring, struct lane *lane) {
    g_autofree struct segment *segment = g_queue_pop_head(&lane->segments);
    lane->bytes -= segment->bytes;
    *side_of(ring, lane) -= segment->bytes;
    lane->evicted_until_ns = segment->newest_ns;
    lane->last_evicted_records = segment->records;
}

static struct lane *largest_lane(const struct ring *ring, bool is_focus) {
    struct lane *largest = NULL;
    TABLE_FOREACH (struct lane, lane, ring->lanes)
        if ((lane->key.kind == LANE_FOCUS) == is_focus &&
            (!largest || lane->bytes > largest->bytes))
            largest = lane;
    return largest;
}

static void make_room(struct ring *ring, size_t bytes) {
    while (ring_used(ring) > 0 && ring_used(ring) + bytes > ring->limit_bytes)
        evict_oldest(ring, largest_lane(ring, ring->focus_bytes > ring->shared_bytes));
}

void ring_set_limit(struct ring *ring, size_t limit_bytes) {
    ring->limit_bytes = limit_bytes;
    make_room(ring, 0);
}

static struct lane *lane_for(struct ring *ring, uint32_t tid, enum lane_kind kind, uint64_t group) {
    struct lane_key key = {.group = group, .kind = kind};
    if (kind == LANE_FOCUS) {
        struct lane_key own = {.tid = tid, .kind = kind};
        struct lane *lane = g_hash_table_lookup(ring->lanes, &own);
        if (lane)
            return lane;
        if (ring->thread_lanes < ring->limit_bytes / 2 / FOCUS_LANE_BYTES)
            key = own;
    }

    struct lane *lane = g_hash_table_lookup(ring->lanes, &key);
    if (!lane) {
        lane = g_new0(struct lane, 1);
        lane->key = key;
        g_hash_table_add(ring->lanes, lane);
        ring->thread_lanes += key.tid != 0;
    }
    return lane;
}

void ring_add(struct ring *ring, const struct record *record, enum lane_kind kind, uint64_t group) {
    struct lane *lane = lane_for(ring, record->tid, kind, group);
    lane->watches = group;
    struct segment *segment = g_queue_peek_tail(&lane->segments);
    if (segment && segment_add(segment, record))
        return;

    size_t bytes = segment_size_for(record);
    make_room(ring, bytes);
    segment = segment_new(bytes);
    segment_add(segment, record);
    g_queue_push_tail(&lane->segments, segment);
    lane->bytes += bytes;
    *side_of(ring, lane) += bytes;
}

static bool is_older(const GList *link, uint64_t time_ns) {
    return link && ((const struct segment *)link->data)->newest_ns < time_ns;
}

void ring_expire(struct ring *ring, uint64_t horizon_ns) {
    TABLE_FOREACH (struct lane, lane, ring->lanes) {
        if (lane->key.kind == LANE_FOCUS && lane->bytes &&
            !is_older(lane->segments.tail, horizon_ns))
            continue;
        while (is_older(lane->segments.head, horizon_ns))
            evict_oldest(ring, lane);
        if (lane->bytes == 0 && lane->evicted_until_ns < horizon_ns) {
            ring->thread_lanes -= lane->key.tid != 0;
            TABLE_REMOVE(lane);
        }
    }
}

GPtrArray *ring_collect(const struct ring *ring, uint64_t watches, uint64_t since_ns) {
    GPtrArray *records = g_ptr_array_new();
    TABLE_FOREACH (const struct lane, lane, ring->lanes) {
        if (!(lane->watches & watches))
            continue;
        for (const GList *link = lane->segments.head; link; link = link->next) {
            if (is_older(link, since_ns))
                continue;
            for (const struct record *record = segment_next(link->data, NULL); record;
                 record = segment_next(link->data, record))
                g_ptr_array_add(records, (gpointer)record);
        }
    }
    return records;
}

uint64_t ring_history_start_ns(const struct ring *ring, uint64_t watches) {
    uint64_t oldest_ns[2] = {UINT64_MAX, UINT64_MAX};
    uint64_t whole_ns[2] = {0};
    TABLE_FOREACH (const struct lane, lane, ring->lanes) {
        if (!(lane->watches & watches) || !lane->segments.head)
            continue;
        const struct segment *first = lane->segments.head->data;
        size_t side = lane->key.kind != LANE_FOCUS;
        oldest_ns[side] = MIN(oldest_ns[side], first->first_ns ? first->first_ns : UINT64_MAX);
        whole_ns[side] = MAX(whole_ns[side], lane->evicted_until_ns);
    }
    size_t side = oldest_ns[0] == UINT64_MAX;
    return oldest_ns[side] == UINT64_MAX ? 0 : MAX(oldest_ns[side], whole_ns[side]);
}

uint64_t ring_evicted_since(const struct ring *ring, uint64_t watches, uint32_t tid,
                            uint64_t since_ns) {
    uint64_t records = 0;
    TABLE_FOREACH (const struct lane, lane, ring->lanes) {
        bool is_relevant = lane->key.tid ? lane->key.tid == tid : (lane->watches & watches) != 0;
        if (is_relevant && lane->evicted_until_ns > since_ns)
            records += lane->last_evicted_records;
    }
    return records;
}
