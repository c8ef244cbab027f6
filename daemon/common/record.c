#include "common/record.h"

#include <string.h>

struct layout {
    size_t fixed_size;
    bool has_stacks;
    unsigned texts;
};

static struct layout layout_of(uint16_t type) {
    static const struct layout layouts[] = {
        [RECORD_SAMPLE] = {sizeof(struct record_sample), .has_stacks = true},
        [RECORD_WAIT] = {sizeof(struct record_wait), .has_stacks = true},
        [RECORD_WAKE] = {sizeof(struct record_wake), .has_stacks = true},
        [RECORD_SIGNAL] = {sizeof(struct record_signal), .has_stacks = true},
        [RECORD_SPAN] = {sizeof(struct record_span), .texts = 1},
        [RECORD_NOTE] = {sizeof(struct record_note), .texts = 2},
        [RECORD_STITCH] = {.fixed_size = sizeof(struct record_stitch)},
        [RECORD_THREAD] = {offsetof(struct record_thread, name), .texts = 1},
        [RECORD_EXIT] = {.fixed_size = sizeof(struct record_exit)},
        [RECORD_MAPPING] = {sizeof(struct record_mapping), .texts = 1},
        [RECORD_JIT] = {sizeof(struct record_jit), .texts = 1},
        [RECORD_OCCUPANT] = {.fixed_size = sizeof(struct record_occupant)},
        [RECORD_TALLY] = {.fixed_size = sizeof(struct record_tally)},
    };
    return type < sizeof layouts / sizeof *layouts ? layouts[type] : (struct layout){0};
}

static bool holds_texts(const char *at, const char *end, unsigned count) {
    for (; count > 0; count--) {
        const char *nul = memchr(at, '\0', (size_t)(end - at));
        if (!nul)
            return false;
        at = nul + 1;
    }
    return true;
}

bool record_is_sound(const struct record *record, size_t available) {
    if (available < sizeof *record || record->size < sizeof *record || record->size > available ||
        record->size % 8 != 0)
        return false;

    struct layout layout = layout_of(record->type);
    if (record->size < layout.fixed_size)
        return false;
    if (layout.has_stacks) {
        const struct record_stacks *stacks = record_stacks(record);
        return stacks->offset >= layout.fixed_size && stacks->offset % 8 == 0 &&
               record_size_without_user_stack(record) <= record->size;
    }
    const char *bytes = (const char *)record;
    return holds_texts(bytes + layout.fixed_size, bytes + record->size, layout.texts);
}

const struct record_stacks *record_stacks(const struct record *record) {
    return layout_of(record->type).has_stacks ? (const struct record_stacks *)(record + 1) : NULL;
}

const uint64_t *record_kernel_frames(const struct record *record) {
    const struct record_stacks *stacks = record_stacks(record);
    return stacks ? (const uint64_t *)((const char *)record + stacks->offset) : NULL;
}

size_t record_size_without_user_stack(const struct record *record) {
    const struct record_stacks *stacks = record_stacks(record);
    return stacks ? stacks->offset + stacks->kernel_frames * sizeof(uint64_t) : record->size;
}

const struct user_stack *record_user_stack(const struct record *record) {
    const struct record_stacks *stacks = record_stacks(record);
    if (!stacks || !stacks->user)
        return NULL;
    return (const struct user_stack *)(record_kernel_frames(record) + stacks->kernel_frames);
}

uint64_t record_begin_ns(const struct record *record) {
    if (record->type == RECORD_SPAN)
        return ((const struct record_span *)record)->begin_ns;
    if (record->type == RECORD_WAIT) {
        const struct record_wait *wait = (const struct record_wait *)record;
        return wait->on_ns ? wait->on_ns : wait->off_ns;
    }

    uint64_t on_ns = 0;
    if (record->type == RECORD_SAMPLE)
        on_ns = ((const struct record_sample *)record)->on_ns;
    if (record->type == RECORD_EXIT)
        on_ns = ((const struct record_exit *)record)->on_ns;
    return on_ns ? on_ns : record->time_ns;
}
