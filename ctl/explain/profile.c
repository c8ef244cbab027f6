#include "explain/profile.h"

static guint share_hash(gconstpointer key) {
    const struct share *share = key;
    return g_direct_hash(share->stack) * 31 + share->cause * THREAD_STATES + share->state;
}

static gboolean share_equal(gconstpointer a, gconstpointer b) {
    const struct share *first = a;
    const struct share *second = b;
    return first->stack == second->stack && first->cause == second->cause &&
           first->state == second->state;
}

static int by_size(gconstpointer a, gconstpointer b) {
    uint64_t first = (*(const struct share *const *)a)->ns;
    uint64_t second = (*(const struct share *const *)b)->ns;
    return (first < second) - (first > second);
}

static void add_time(struct profile *profile, GHashTable *shares, const struct segment *segment,
                     uint64_t ns) {
    struct share key = {.stack = segment->stack, .state = segment->state, .cause = segment->cause};
    struct share *share = g_hash_table_lookup(shares, &key);
    if (!share) {
        share = g_memdup2(&key, sizeof key);
        g_hash_table_add(shares, share);
        g_ptr_array_add(profile->shares, share);
    }
    share->ns += ns;
    if (ns > share->longest_ns) {
        share->longest = segment;
        share->longest_ns = ns;
    }
    profile->state_ns[segment->state] += ns;
    profile->cause_ns[segment->cause] += ns;
}

struct profile *profile_new(const struct timeline *timeline, const struct interval *intervals,
                            size_t count) {
    struct profile *profile = g_new0(struct profile, 1);
    profile->shares = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) shares = g_hash_table_new(share_hash, share_equal);
    const struct segment *previous = NULL;
    uint64_t known_ns = 0;
    for (const struct interval *when = intervals; count > 0; when++, count--) {
        profile->total_ns += interval_ns(*when);
        for (guint i = timeline_seek(timeline, when->begin_ns); i < timeline->segments->len; i++) {
            const struct segment *segment = segment_at(timeline->segments, i);
            uint64_t ns = interval_ns(interval_common(segment->when, *when));
            if (ns == 0)
                break;
            add_time(profile, shares, segment, ns);
            known_ns += ns;
            const struct record_wait *wait = segment_wait(segment);
            if (wait && segment != previous && !(wait->flags & WAIT_POLLED))
                profile->waits[segment->cause]++;
            previous = segment;
        }
    }
    profile->state_ns[STATE_UNKNOWN] += profile->total_ns - known_ns;
    profile->cause_ns[CAUSE_UNKNOWN] += profile->total_ns - known_ns;
    g_ptr_array_sort(profile->shares, by_size);
    return profile;
}

void profile_free(struct profile *profile) {
    if (!profile)
        return;
    g_ptr_array_unref(profile->shares);
    g_free(profile);
}

void profile_average(struct profile *profile, uint64_t count) {
    if (count == 0)
        return;
    profile->total_ns /= count;
    for (size_t i = 0; i < THREAD_STATES; i++)
        profile->state_ns[i] /= count;
    for (size_t i = 0; i < CAUSES; i++) {
        profile->cause_ns[i] /= count;
        profile->waits[i] /= count;
    }
    for (guint i = 0; i < profile->shares->len; i++)
        ((struct share *)profile->shares->pdata[i])->ns /= count;
}
