#include "ring/segment.h"

#include <string.h>

#include "common/record.h"
#include "ring/delta.h"

/* Allocations of one size do not fragment the heap. */
#define SEGMENT_UNIT_BYTES (64U << 10)
#define RECORDS_PER_SEGMENT_MIN 3
#define KEY_SIZE_STEP 256

/* Follows a record that has a user stack. The stack's head, registers and words come next. */
struct packed_stack {
    uint32_t size;         /* with this header */
    uint32_t key_distance; /* back from this header; 0 if the words are not a difference */
};

size_t segment_size_for(const struct record *record) {
    size_t needed = sizeof(struct segment) +
                    RECORDS_PER_SEGMENT_MIN * (record->size + sizeof(struct packed_stack));
    return (needed + SEGMENT_UNIT_BYTES - 1) / SEGMENT_UNIT_BYTES * SEGMENT_UNIT_BYTES;
}

struct segment *segment_new(size_t bytes) {
    struct segment *segment = g_malloc(bytes);
    *segment = (struct segment){.bytes = bytes};
    return segment;
}

static const struct user_stack *stack_in(const struct packed_stack *packed) {
    return (const struct user_stack *)(packed + 1);
}

static const struct packed_stack *packed_at(const struct segment *segment, uint32_t offset) {
    return (const struct packed_stack *)(segment->content + offset);
}

/* Packs the stack at `offset` and returns its size, or 0 if it needs more than `room` bytes. */
static size_t pack(struct segment *segment, const struct user_stack *stack, uint32_t offset,
                   size_t room) {
    size_t head_size = user_stack_size(stack) - stack->bytes;
    size_t fixed_size = sizeof(struct packed_stack) + head_size;
    if (fixed_size > room)
        return 0;
    struct packed_stack *packed = (struct packed_stack *)(segment->content + offset);
    uint64_t *words = (uint64_t *)((char *)packed + fixed_size);
    memcpy(packed + 1, stack, head_size);

    uint32_t *own_key = &segment->keys[stack->bytes / KEY_SIZE_STEP % SEGMENT_KEYS];
    uint32_t key = *own_key ? *own_key : segment->last_key;
    size_t limit = MIN(stack->bytes / 3, room - fixed_size) / sizeof *words;
    size_t used = key ? delta_encode(stack, stack_in(packed_at(segment, key)), words, limit) : 0;
    if (used > 0) {
        *packed =
            (struct packed_stack){(uint32_t)(fixed_size + used * sizeof *words), offset - key};
        return packed->size;
    }

    if (fixed_size + stack->bytes > room)
        return 0;
    memcpy(words, user_stack_words(stack), stack->bytes);
    *packed = (struct packed_stack){.size = (uint32_t)(fixed_size + stack->bytes)};
    *own_key = offset;
    segment->last_key = offset;
    return packed->size;
}

bool segment_add(struct segment *segment, const struct record *record) {
    size_t room = segment->bytes - sizeof *segment - segment->used;
    size_t size = record_size_without_user_stack(record);
    if (size > room)
        return false;

    const struct user_stack *stack = record_user_stack(record);
    size_t stack_size =
        stack ? pack(segment, stack, (uint32_t)(segment->used + size), room - size) : 0;
    if (stack && stack_size == 0)
        return false;
    struct record *copy = (struct record *)(segment->content + segment->used);
    memcpy(copy, record, size);
    copy->size = (uint32_t)size;

    segment->used += size + stack_size;
    segment->records++;
    /* A THREAD record carries the time of the thread's creation. */
    if (!segment->first_ns && record->type != RECORD_THREAD)
        segment->first_ns = record->time_ns;
    segment->newest_ns = MAX(segment->newest_ns, record->time_ns);
    return true;
}

static const struct packed_stack *packed_after(const struct record *record) {
    const struct record_stacks *stacks = record_stacks(record);
    return stacks && stacks->user ? (const void *)((const char *)record + record->size) : NULL;
}

const struct record *segment_next(const struct segment *segment, const struct record *record) {
    const char *next = segment->content;
    if (record) {
        const struct packed_stack *packed = packed_after(record);
        next = (const char *)record + record->size + (packed ? packed->size : 0);
    }
    return next < segment->content + segment->used ? (const struct record *)next : NULL;
}

const struct user_stack *segment_user_stack(const struct record *record, GByteArray *scratch) {
    const struct packed_stack *packed = packed_after(record);
    if (!packed || packed->key_distance == 0)
        return packed ? stack_in(packed) : NULL;

    const struct user_stack *head = stack_in(packed);
    g_byte_array_set_size(scratch, (guint)user_stack_size(head));
    struct user_stack *stack = (struct user_stack *)scratch->data;
    memcpy(stack, head, user_stack_size(head) - head->bytes);
    const void *key = (const char *)packed - packed->key_distance;
    delta_decode(stack, stack_in(key), user_stack_words(head));
    return stack;
}
