/* User stacks as finalization leaves them: unwound, stitched, filtered and named. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Strings come from the watched program's files. They are NULL where unknown. */
struct frame {
    const char *function; /* demangled, without parameters */
    const char *module;   /* path; "[jit]" or "[anonymous]" for memory that is no file */
    const char *file;
    uint64_t offset; /* the ELF address in the module, else the address itself */
    uint32_t line;   /* 0 if unknown */
    bool inlined;    /* into the next frame */
    bool guessed;    /* found by frame pointer, not by unwind tables */
    bool stitched;   /* belongs to the thread that started this parallel work */
};

enum stack_end {
    STACK_COMPLETE,
    STACK_CUT_BY_LIMIT,      /* a larger --stack-bytes would reach further */
    STACK_CUT_FOREIGN,       /* a coroutine or alternate signal stack */
    STACK_CUT_NO_UNWIND,     /* code without usable unwind data */
    STACK_CUT_NO_REGISTER,   /* the capture source could not give a register that was needed */
    STACK_CUT_FRAME_POINTER, /* --stacks fp: the walk ended, perhaps early */
    STACK_FILTERED,          /* left out by --module or --exclude-module; it has no frames */
};

struct stack {
    const struct frame *const *frames; /* leaf first */
    size_t depth;
    enum stack_end end;
};

/* Owns everything its stacks point to. Equal stacks are the same pointer. */
struct stack_table {
    GPtrArray *stacks;   /* const struct stack *; stack N is at index N - 1 */
    GPtrArray *warnings; /* strings for the user, such as a debug file that does not match */
    GPtrArray *memory;   /* blocks to g_free() with the table */
};

struct stack_table *stack_table_new(void);
void stack_table_free(struct stack_table *table);

struct snapshot;

/* Sets snapshot->stacks from the unwound and names parts. The error's code is ENOENT if the
 * snapshot has not been finalized. */
bool stacks_load(struct snapshot *snapshot, GError **error);
