#include "explain/layers.h"

GArray *segments_new(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct segment));
}

static int by_begin(gconstpointer a, gconstpointer b) {
    uint64_t first = ((const struct segment *)a)->when.begin_ns;
    uint64_t second = ((const struct segment *)b)->when.begin_ns;
    return (first > second) - (first < second);
}

void segments_underlay(GArray *segments, GArray *layer) {
    g_array_sort(layer, by_begin);
    guint old_count = segments->len;
    guint next = 0;
    uint64_t now_ns = 0;
    for (guint i = 0; i < layer->len; i++) {
        struct segment piece = *segment_at(layer, i);
        uint64_t end_ns = piece.when.end_ns;
        now_ns = MAX(now_ns, piece.when.begin_ns);
        while (now_ns < end_ns) {
            struct interval taken = next < old_count ? segment_at(segments, next)->when
                                                     : (struct interval){UINT64_MAX, UINT64_MAX};
            if (taken.begin_ns <= now_ns) {
                now_ns = MAX(now_ns, taken.end_ns);
                next++;
                continue;
            }
            piece.when = (struct interval){now_ns, MIN(end_ns, taken.begin_ns)};
            g_array_append_val(segments, piece);
            now_ns = piece.when.end_ns;
        }
    }
    if (segments->len > old_count)
        g_array_sort(segments, by_begin);
}

const struct stack *usable_stack(const struct snapshot *snapshot, const struct record *record) {
    const struct stack *stack = snapshot_user_stack(snapshot, record);
    return stack && stack->depth > 0 ? stack : NULL;
}
