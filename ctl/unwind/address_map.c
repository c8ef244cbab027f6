#include "unwind/address_map.h"

#include "symbols/sorted.h"

/* How many ranges that began earlier are looked at. Each reload of a plugin can add one. */
#define OVERLAPS_MAX 4096

struct range {
    uint64_t start;
    uint64_t end;
    uint64_t reach; /* the highest end of this range and all before it */
    uint64_t until_ns;
    const struct record *record;
};

struct process_map {
    GArray *mappings; /* struct range, in order of start */
    GArray *methods;
};

struct address_map {
    GHashTable *processes; /* by pid */
};

static void process_map_free(gpointer data) {
    struct process_map *process = data;
    g_array_unref(process->mappings);
    g_array_unref(process->methods);
    g_free(process);
}

static struct process_map *process_of(struct address_map *map, const struct record *record) {
    struct process_map *process =
        g_hash_table_lookup(map->processes, GUINT_TO_POINTER(record->pid));
    if (!process) {
        process = g_new(struct process_map, 1);
        process->mappings = g_array_new(FALSE, FALSE, sizeof(struct range));
        process->methods = g_array_new(FALSE, FALSE, sizeof(struct range));
        g_hash_table_insert(map->processes, GUINT_TO_POINTER(record->pid), process);
    }
    return process;
}

static void add(struct address_map *map, const struct record *record) {
    if (record->type == RECORD_MAPPING) {
        const struct record_mapping *mapping = (const struct record_mapping *)record;
        struct range range = {mapping->start, mapping->end, 0, mapping->until_ns, record};
        g_array_append_val(process_of(map, record)->mappings, range);
    } else if (record->type == RECORD_JIT) {
        const struct record_jit *method = (const struct record_jit *)record;
        struct range range = {method->start, method->end, 0, UINT64_MAX, record};
        g_array_append_val(process_of(map, record)->methods, range);
    }
}

static void put_in_order(GArray *ranges) {
    g_array_sort(ranges, by_leading_number);
    uint64_t reach = 0;
    for (guint i = 0; i < ranges->len; i++) {
        struct range *range = &g_array_index(ranges, struct range, i);
        reach = MAX(reach, range->end);
        range->reach = reach;
    }
}

struct address_map *address_map_new(const GPtrArray *records) {
    struct address_map *map = g_new(struct address_map, 1);
    map->processes = g_hash_table_new_full(NULL, NULL, NULL, process_map_free);
    for (guint i = 0; i < records->len; i++)
        add(map, records->pdata[i]);

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, map->processes);
    for (gpointer value = NULL; g_hash_table_iter_next(&iterator, NULL, &value);) {
        struct process_map *process = value;
        put_in_order(process->mappings);
        put_in_order(process->methods);
    }
    return map;
}

void address_map_free(struct address_map *map) {
    if (!map)
        return;
    g_hash_table_unref(map->processes);
    g_free(map);
}

struct moment address_map_at(const struct address_map *map, uint32_t pid, uint64_t time_ns) {
    return (struct moment){g_hash_table_lookup(map->processes, GUINT_TO_POINTER(pid)), time_ns};
}

/* Of the ranges that hold the address, the last one made. It counts only if it was still there:
 * what it replaced does not come back. */
static const struct record *find(const GArray *ranges, uint64_t time_ns, uint64_t address) {
    const struct range *all = (const struct range *)ranges->data;
    const struct range *latest = NULL;
    size_t after = count_up_to(all, ranges->len, sizeof *all, address);
    for (size_t i = after; i > 0 && all[i - 1].reach > address && after - i < OVERLAPS_MAX; i--) {
        const struct range *range = &all[i - 1];
        if (address < range->end && range->record->time_ns <= time_ns &&
            (!latest || range->record->time_ns > latest->record->time_ns))
            latest = range;
    }
    return latest && time_ns <= latest->until_ns ? latest->record : NULL;
}

const struct record_mapping *moment_mapping(struct moment moment, uint64_t address) {
    if (!moment.process)
        return NULL;
    return (const struct record_mapping *)find(moment.process->mappings, moment.time_ns, address);
}

const struct record_jit *moment_jit_method(struct moment moment, uint64_t address) {
    if (!moment.process)
        return NULL;
    return (const struct record_jit *)find(moment.process->methods, moment.time_ns, address);
}
