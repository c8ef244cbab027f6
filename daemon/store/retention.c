#include "store/retention.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/foreach.h"
#include "store/disk.h"

/* A younger file may belong to a finalizer that has yet to list it. */
#define UNLISTED_GRACE_NS ((int64_t)(3600 * SECOND_NS))
/* In a full store, repeats go before this part of it, which keeps the cache warm. */
#define SPARE_SHARE 4
#define RETRY_NS (3600 * SECOND_NS)

enum worth {
    WORTH_REPEAT,
    WORTH_UNKNOWN,
    WORTH_WORST_OF_ITS_KIND,
};

struct candidate {
    struct kept_snapshot *snapshot;
    enum worth worth;
};

struct sweep {
    struct inventory *inventory;
    int store;
    const struct store_limits *limits;
    struct moment now;
};

static bool is_too_large(const struct sweep *sweep) {
    return sweep->limits->bytes && sweep->inventory->bytes > sweep->limits->bytes;
}

static bool holds_too_many(const struct sweep *sweep) {
    return sweep->limits->count &&
           g_hash_table_size(sweep->inventory->snapshots) > sweep->limits->count;
}

static int by_use(gconstpointer a, gconstpointer b) {
    const struct shared_file *first = *(struct shared_file *const *)a;
    const struct shared_file *second = *(struct shared_file *const *)b;
    return (first->used_ns > second->used_ns) - (first->used_ns < second->used_ns);
}

static void remove_file(const struct sweep *sweep, struct shared_file *file) {
    if (unlinkat(sweep->store, file->path, 0) == 0 || errno == ENOENT)
        inventory_forget_file(sweep->inventory, file);
}

/* Spare files are those that no stored snapshot needs: the cache, and unlisted modules. While the
 * store is too large they may take `allowance` bytes. */
static void shed_spare_files(const struct sweep *sweep, uint64_t allowance) {
    g_autoptr(GPtrArray) spare = g_ptr_array_new();
    uint64_t bytes = 0;
    g_autoptr(GList) files = g_hash_table_get_values(sweep->inventory->shared);
    for (const GList *link = files; link; link = link->next) {
        struct shared_file *file = link->data;
        bool being_written = file->name[0] == '.';
        if (file->users == 0 && sweep->now.wall_ns - file->used_ns > UNLISTED_GRACE_NS) {
            remove_file(sweep, file);
        } else if (!being_written && (file->users == 0 || file->is_cached)) {
            g_ptr_array_add(spare, file);
            bytes += file->bytes;
        }
    }
    g_ptr_array_sort(spare, by_use);
    for (guint i = 0; i < spare->len && bytes > allowance && is_too_large(sweep); i++) {
        bytes -= ((struct shared_file *)spare->pdata[i])->bytes;
        remove_file(sweep, spare->pdata[i]);
    }
}

static bool evict(const struct sweep *sweep, struct kept_snapshot *snapshot) {
    if (!disk_evict(sweep->store, snapshot->id))
        return false;
    if (inventory_forget_snapshot(sweep->inventory, snapshot))
        shed_spare_files(sweep, sweep->limits->bytes / SPARE_SHARE);
    return true;
}

static uint64_t expire(const struct sweep *sweep) {
    uint64_t next_ns = 0;
    g_autoptr(GList) snapshots = g_hash_table_get_values(sweep->inventory->snapshots);
    for (const GList *link = snapshots; link; link = link->next) {
        struct kept_snapshot *snapshot = link->data;
        uint64_t age_ns = (uint64_t)(sweep->now.steady_ns - snapshot->born_ns);
        uint64_t left_ns = minus_or_zero(sweep->limits->age_ns, age_ns);
        if (left_ns == 0 && evict(sweep, snapshot))
            continue;
        left_ns = left_ns ? left_ns : RETRY_NS;
        next_ns = next_ns ? MIN(next_ns, left_ns) : left_ns;
    }
    return next_ns;
}

static int by_worth_then_age(gconstpointer a, gconstpointer b) {
    const struct candidate *first = a;
    const struct candidate *second = b;
    if (first->worth != second->worth)
        return first->worth < second->worth ? -1 : 1;
    if (first->snapshot->born_ns != second->snapshot->born_ns)
        return first->snapshot->born_ns < second->snapshot->born_ns ? -1 : 1;
    return strcmp(first->snapshot->id, second->snapshot->id);
}

static GArray *eviction_order(GHashTable *kept) {
    g_autoptr(GHashTable) worst = g_hash_table_new(NULL, NULL); /* signatures are interned */
    TABLE_FOREACH (struct kept_snapshot, snapshot, kept) {
        const struct kept_snapshot *rival = g_hash_table_lookup(worst, snapshot->signature);
        if (!rival || snapshot->duration_ns > rival->duration_ns)
            g_hash_table_insert(worst, snapshot->signature, snapshot);
    }

    GArray *order = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    TABLE_FOREACH (struct kept_snapshot, snapshot, kept) {
        struct candidate candidate = {.snapshot = snapshot, .worth = WORTH_REPEAT};
        if (!snapshot->signature)
            candidate.worth = WORTH_UNKNOWN;
        else if (g_hash_table_lookup(worst, snapshot->signature) == snapshot)
            candidate.worth = WORTH_WORST_OF_ITS_KIND;
        g_array_append_val(order, candidate);
    }
    g_array_sort(order, by_worth_then_age);
    return order;
}

/* A snapshot that is about to be finalized may turn out to be a repeat, so nothing of more worth
 * goes in its place. Another sweep follows its finalization. */
static void make_room(const struct sweep *sweep) {
    g_autoptr(GArray) order = eviction_order(sweep->inventory->snapshots);
    enum worth at_most = WORTH_WORST_OF_ITS_KIND;
    for (guint i = 0; i < order->len; i++) {
        const struct candidate *candidate = &g_array_index(order, struct candidate, i);
        if (candidate->worth > at_most)
            return;
        if (candidate->worth == WORTH_WORST_OF_ITS_KIND && is_too_large(sweep))
            shed_spare_files(sweep, 0);
        if (!is_too_large(sweep) && !holds_too_many(sweep))
            return;
        if (!evict(sweep, candidate->snapshot) && errno == EWOULDBLOCK)
            at_most = WORTH_UNKNOWN;
    }
    if (at_most == WORTH_WORST_OF_ITS_KIND)
        shed_spare_files(sweep, 0);
}

uint64_t retention_sweep(struct inventory *inventory, int store, const struct store_limits *limits,
                         struct moment now) {
    if (!inventory_refresh(inventory, store, now))
        return RETRY_NS;
    struct sweep sweep = {.inventory = inventory, .store = store, .limits = limits, .now = now};
    uint64_t next_ns = limits->age_ns ? expire(&sweep) : 0;
    shed_spare_files(&sweep, limits->bytes / SPARE_SHARE);
    if (is_too_large(&sweep) || holds_too_many(&sweep))
        make_room(&sweep);
    return next_ns;
}
