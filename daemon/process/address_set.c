#include "process/address_set.h"

#include "arch/arch.h"
#include "common/record.h"

struct range {
    uint64_t start;
    uint64_t end;
    bool is_marked;
};

struct address_set {
    GArray *ranges;
    bool is_merged;
};

struct address_set *address_set_new(void) {
    struct address_set *set = g_new0(struct address_set, 1);
    set->ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    return set;
}

void address_set_free(struct address_set *set) {
    if (!set)
        return;
    g_array_unref(set->ranges);
    g_free(set);
}

void address_set_add(struct address_set *set, uint64_t start, uint64_t end) {
    struct range range = {.start = start, .end = end};
    g_array_append_val(set->ranges, range);
}

static int compare_starts(gconstpointer a, gconstpointer b) {
    uint64_t first = ((const struct range *)a)->start;
    uint64_t second = ((const struct range *)b)->start;
    return (first > second) - (first < second);
}

static void merge(struct address_set *set) {
    g_array_sort(set->ranges, compare_starts);
    struct range *ranges = (struct range *)set->ranges->data;
    guint kept = 0;
    for (guint i = 0; i < set->ranges->len; i++) {
        if (kept > 0 && ranges[i].start < ranges[kept - 1].end)
            ranges[kept - 1].end = MAX(ranges[kept - 1].end, ranges[i].end);
        else
            ranges[kept++] = ranges[i];
    }
    g_array_set_size(set->ranges, kept);
    set->is_merged = true;
}

static struct range *find(struct address_set *set, uint64_t address) {
    if (!set->is_merged)
        merge(set);
    struct range *ranges = (struct range *)set->ranges->data;
    guint high = set->ranges->len;
    if (high == 0 || address < ranges[0].start || address >= ranges[high - 1].end)
        return NULL;
    guint low = 0;
    while (high - low > 1) {
        guint middle = low + (high - low) / 2;
        if (ranges[middle].start <= address)
            low = middle;
        else
            high = middle;
    }
    return address < ranges[low].end ? &ranges[low] : NULL;
}

bool address_set_contains(struct address_set *set, uint64_t address) {
    return find(set, address) != NULL;
}

bool address_set_mark(struct address_set *set, const struct user_stack *stack) {
    const uint64_t *words = user_stack_registers(stack);
    size_t count = stack->register_count + stack->bytes / sizeof *words;
    bool has_marked = false;
    for (size_t i = 0; i < count; i++) {
        struct range *range = find(set, arch_code_address(words[i]));
        if (range)
            has_marked = range->is_marked = true;
    }
    return has_marked;
}

bool address_set_is_marked(struct address_set *set, uint64_t address) {
    const struct range *range = find(set, address);
    return range && range->is_marked;
}
