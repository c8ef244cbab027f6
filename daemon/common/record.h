/* Checking and taking apart the records of contract/record.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "contract/record.h"

static inline size_t padded_size(size_t size) {
    return (size + 7) & ~(size_t)7;
}

/* Whether the `available` bytes at `record` (aligned to eight) start with a stored record that is
 * safe to read as its type, texts ending in NUL. Unknown types pass, to be skipped. */
bool record_is_sound(const struct record *record, size_t available);

/* NULL for a type that has no stacks. */
const struct record_stacks *record_stacks(const struct record *record);
const uint64_t *record_kernel_frames(const struct record *record);

/* The size of the record up to where the daemon keeps its user stack. */
size_t record_size_without_user_stack(const struct record *record);

/* In the daemon only. NULL if the record has none. */
const struct user_stack *record_user_stack(const struct record *record);

static inline const uint64_t *user_stack_registers(const struct user_stack *stack) {
    return (const uint64_t *)(stack + 1);
}

static inline const uint64_t *user_stack_words(const struct user_stack *stack) {
    return user_stack_registers(stack) + stack->register_count;
}

static inline size_t user_stack_size(const struct user_stack *stack) {
    return sizeof *stack + stack->register_count * sizeof(uint64_t) + stack->bytes;
}

/* When the stretch of time that the record speaks of begins. */
uint64_t record_begin_ns(const struct record *record);
