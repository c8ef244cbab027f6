/* The state of a thread in one of its frames. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "arch/arch.h"
#include "common/record.h"

struct machine {
    const struct user_stack *stack;
    uint64_t registers[ARCH_REGISTERS];
    uint64_t known; /* bit N: register N holds its real value */
};

static inline bool machine_knows(const struct machine *machine, unsigned number) {
    return number < ARCH_REGISTERS && (machine->known >> number & 1);
}

static inline void machine_set(struct machine *machine, unsigned number, uint64_t value) {
    machine->registers[number] = value;
    machine->known |= UINT64_C(1) << number;
}

/* False if the word lies outside the copy of the stack. */
static inline bool machine_read(const struct machine *machine, uint64_t address, uint64_t *ret) {
    uint64_t offset = address - machine->stack->address;
    if (offset >= machine->stack->bytes || offset + sizeof *ret > machine->stack->bytes)
        return false;
    memcpy(ret, (const char *)user_stack_words(machine->stack) + offset, sizeof *ret);
    return true;
}
