/* A stack, written as its difference from a key stack. The two are lined up at their tops. Threads
 * that run the same code differ mostly in pointers into their own stacks, so a word may also be the
 * key's word moved by the distance between the tops. */
#pragma once

#include <stddef.h>

#include "contract/record.h"

/* Writes the words of `stack` to `out`, which has room for `limit` words, and returns how many it
 * used; 0 if they do not fit. */
size_t delta_encode(const struct user_stack *stack, const struct user_stack *key, uint64_t *out,
                    size_t limit);

/* Fills in the words of `stack`, whose head and registers are already in place. */
void delta_decode(struct user_stack *stack, const struct user_stack *key, const uint64_t *encoded);
