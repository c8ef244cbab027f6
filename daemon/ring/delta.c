#include "ring/delta.h"

#include <string.h>

#include "common/record.h"

/* Two bits for each word come first, then the literal words. */
enum word_code {
    WORD_SAME,
    WORD_MOVED,
    WORD_ZERO,
    WORD_LITERAL,
};

#define CODE_BITS 2
#define CODES_PER_WORD 32

struct alignment {
    size_t words;
    size_t code_words;
    const uint64_t *key_words;
    size_t unmatched;   /* words at the start of the stack that the key is too short for */
    size_t key_surplus; /* the other way round */
    uint64_t distance;
};

static struct alignment align(const struct user_stack *stack, const struct user_stack *key) {
    size_t words = stack->bytes / sizeof(uint64_t);
    size_t key_words = key->bytes / sizeof(uint64_t);
    return (struct alignment){
        .words = words,
        .code_words = (words + CODES_PER_WORD - 1) / CODES_PER_WORD,
        .key_words = user_stack_words(key),
        .unmatched = words > key_words ? words - key_words : 0,
        .key_surplus = key_words > words ? key_words - words : 0,
        .distance = (stack->address + stack->bytes) - (key->address + key->bytes),
    };
}

static uint64_t key_word(const struct alignment *alignment, size_t index) {
    if (index < alignment->unmatched)
        return 0;
    return alignment->key_words[index - alignment->unmatched + alignment->key_surplus];
}

size_t delta_encode(const struct user_stack *stack, const struct user_stack *key, uint64_t *out,
                    size_t limit) {
    struct alignment alignment = align(stack, key);
    size_t used = alignment.code_words;
    if (used > limit)
        return 0;
    memset(out, 0, used * sizeof *out);

    const uint64_t *words = user_stack_words(stack);
    for (size_t i = 0; i < alignment.words; i++) {
        uint64_t expected = key_word(&alignment, i);
        if (words[i] == expected)
            continue;
        uint64_t code = words[i] == 0 ? WORD_ZERO : WORD_LITERAL;
        if (words[i] == expected + alignment.distance)
            code = WORD_MOVED;
        if (code == WORD_LITERAL) {
            if (used == limit)
                return 0;
            out[used++] = words[i];
        }
        out[i / CODES_PER_WORD] |= code << (i % CODES_PER_WORD * CODE_BITS);
    }
    return used;
}

void delta_decode(struct user_stack *stack, const struct user_stack *key, const uint64_t *encoded) {
    struct alignment alignment = align(stack, key);
    const uint64_t *literal = encoded + alignment.code_words;
    uint64_t *words = (uint64_t *)(stack + 1) + stack->register_count;
    for (size_t i = 0; i < alignment.words; i++) {
        uint64_t code = encoded[i / CODES_PER_WORD] >> (i % CODES_PER_WORD * CODE_BITS) & 3;
        if (code == WORD_LITERAL)
            words[i] = *literal++;
        else if (code == WORD_ZERO)
            words[i] = 0;
        else
            words[i] = key_word(&alignment, i) + (code == WORD_MOVED ? alignment.distance : 0);
    }
}
