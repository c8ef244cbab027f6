#include "process/mappings.h"

#include <string.h>

#include "common/foreach.h"
#include "process/proc.h"

struct region *region_ref(struct region *region) {
    return g_rc_box_acquire(region);
}

static void clear_region(gpointer region) {
    held_file_unref(((struct region *)region)->file);
}

void region_unref(struct region *region) {
    if (region)
        g_rc_box_release_full(region, clear_region);
}

static void clear_mapping(gpointer mapping) {
    region_unref(((struct mapping *)mapping)->region);
}

void mappings_init(struct mappings *mappings) {
    *mappings = (struct mappings){.list = g_array_new(FALSE, FALSE, sizeof(struct mapping))};
    g_array_set_clear_func(mappings->list, clear_mapping);
}

void mappings_clear(struct mappings *mappings) {
    g_clear_pointer(&mappings->list, g_array_unref);
}

/* Generated code that is mapped twice lives in a memfd or in shared memory. */
static enum region_kind kind_of(const struct record_mapping *record) {
    if (strcmp(record->path, "[vdso]") == 0)
        return REGION_VDSO;
    bool is_file = record->inode != 0 && record->path[0] == '/' &&
                   !g_str_has_prefix(record->path, "/dev/zero") &&
                   !g_str_has_prefix(record->path, "/anon_hugepage");
    return is_file ? REGION_FILE : REGION_ANONYMOUS;
}

static struct region *region_new(const struct record_mapping *record) {
    size_t path_size = strlen(record->path) + 1;
    struct region *region = g_rc_box_alloc0(sizeof *region + path_size);
    region->start = record->start;
    region->end = record->end;
    region->file_offset = record->file_offset;
    region->device = record->device;
    region->inode = record->inode;
    region->kind = kind_of(record);
    memcpy(region->path, record->path, path_size);
    proc_trim_deleted(region->path);
    return region;
}

static bool is_live(const struct mapping *mapping) {
    return mapping->until_ns == UINT64_MAX;
}

static bool overlaps(const struct region *region, const struct record_mapping *record) {
    return region->start < record->end && record->start < region->end;
}

static bool is_same_memory(const struct region *region, const struct record_mapping *record) {
    if (region->kind != kind_of(record))
        return false;
    return region->kind != REGION_FILE ||
           (region->inode == record->inode &&
            region->start - region->file_offset == record->start - record->file_offset);
}

/* Whether the latest word on all of its range says the same. */
static bool is_known(const struct mappings *mappings, const struct record_mapping *record) {
    for (guint i = mappings->list->len; i-- > 0;) {
        const struct mapping *mapping = mapping_at(mappings, i);
        const struct region *region = mapping->region;
        if (is_live(mapping) && overlaps(region, record))
            return is_same_memory(region, record) && region->start <= record->start &&
                   record->end <= region->end;
    }
    return false;
}

/* At the limit, what has ended gives way. */
static bool make_room(struct mappings *mappings) {
    for (guint i = 0; mappings->list->len >= MAPPINGS_MAX && i < mappings->list->len; i++)
        if (!is_live(mapping_at(mappings, i)))
            g_array_remove_index(mappings->list, i);
    mappings->is_full |= mappings->list->len >= MAPPINGS_MAX;
    return mappings->list->len < MAPPINGS_MAX;
}

static struct region *append(struct mappings *mappings, const struct record_mapping *record) {
    uint64_t time_ns = record->head.time_ns;
    for (guint i = 0; i < mappings->list->len; i++) {
        struct mapping *mapping = mapping_at(mappings, i);
        const struct region *region = mapping->region;
        bool is_covered = record->start <= region->start && region->end <= record->end;
        /* A library is unloaded whole, so any part of it that is reused ends all of it. */
        bool is_unloaded = region->kind == REGION_FILE && kind_of(record) == REGION_FILE &&
                           overlaps(region, record) && !is_same_memory(region, record);
        if (is_live(mapping) && mapping->since_ns <= time_ns && (is_covered || is_unloaded))
            mapping->until_ns = time_ns;
    }
    mappings->changes++;
    if (!make_room(mappings))
        return NULL;
    struct mapping mapping = {region_new(record), time_ns, UINT64_MAX};
    g_array_append_val(mappings->list, mapping);
    return mapping.region;
}

/* A file that is mapped again may have been rewritten meanwhile. */
struct region *mappings_add(struct mappings *mappings, const struct record_mapping *record) {
    if (kind_of(record) == REGION_ANONYMOUS && is_known(mappings, record))
        return NULL;
    return append(mappings, record);
}

struct region *mappings_confirm(struct mappings *mappings, const struct record_mapping *record) {
    return is_known(mappings, record) ? NULL : append(mappings, record);
}

static bool is_among(const struct region *region, const GPtrArray *present) {
    ARRAY_FOREACH (const struct record_mapping, record, present)
        if (overlaps(region, record) && is_same_memory(region, record))
            return true;
    return false;
}

void mappings_end_others(struct mappings *mappings, const GPtrArray *present, uint64_t time_ns) {
    for (guint i = 0; i < mappings->list->len; i++) {
        struct mapping *mapping = mapping_at(mappings, i);
        if (is_live(mapping) && mapping->since_ns < time_ns &&
            !(present && is_among(mapping->region, present)))
            mapping->until_ns = time_ns;
    }
    mappings->changes++;
    mappings->is_full = false;
}

void mappings_inherit(struct mappings *mappings, const struct mappings *parent, uint64_t time_ns) {
    for (guint i = 0; i < parent->list->len && make_room(mappings); i++) {
        struct mapping mapping = *mapping_at(parent, i);
        if (mapping.since_ns > time_ns || mapping.until_ns <= time_ns)
            continue;
        mapping.region = region_ref(mapping.region);
        mapping.until_ns = UINT64_MAX;
        g_array_append_val(mappings->list, mapping);
    }
    mappings->changes++;
}

void mappings_expire(struct mappings *mappings, uint64_t horizon_ns) {
    for (guint i = mappings->list->len; i-- > 0;)
        if (mapping_at(mappings, i)->until_ns < horizon_ns)
            g_array_remove_index(mappings->list, i);
}

const struct region *mappings_find(const struct mappings *mappings, uint64_t address) {
    for (guint i = mappings->list->len; i-- > 0;) {
        const struct mapping *mapping = mapping_at(mappings, i);
        if (is_live(mapping) && mapping->region->start <= address && address < mapping->region->end)
            return mapping->region;
    }
    return NULL;
}
