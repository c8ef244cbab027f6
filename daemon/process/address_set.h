/* Ranges of code, and which of them a stack may pass through. Stacks are not unwound here: any word
 * that points into a range counts, so this can include too much but never too little. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/auto.h"
#include "contract/record.h"

struct address_set;

struct address_set *address_set_new(void);
void address_set_free(struct address_set *set);
DEFINE_AUTO(address_set)

/* Ranges that overlap become one. Add all before asking anything. */
void address_set_add(struct address_set *set, uint64_t start, uint64_t end);

bool address_set_contains(struct address_set *set, uint64_t address);

/* Marks each range that the stack points into. True if there is one. */
bool address_set_mark(struct address_set *set, const struct user_stack *stack);
bool address_set_is_marked(struct address_set *set, uint64_t address);
