/* Reading one record: its scheduler state, its system call and its kernel stack. */
#pragma once

#include "explain/cause.h"
#include "explain/kernel_names.h"

/* What is known of one snapshot's kernel functions and system calls. */
struct clues;

struct clues *clues_new(const struct snapshot *snapshot);
void clues_free(struct clues *clues);

/* The name of the system call of a WAIT or SAMPLE, or NULL. It lives as long as `clues`. */
const char *clues_syscall(struct clues *clues, const struct record *record);

/* The enum kernel_hint of the record's kernel stack, out to the innermost interrupt. */
unsigned clues_hints(const struct clues *clues, const struct record *record);

/* The innermost kernel function that is particular to this record and cause, or NULL. */
const struct kernel_symbol *clues_kernel_place(const struct clues *clues,
                                               const struct record *record, enum cause cause);

enum cause clues_sample_cause(const struct clues *clues, const struct record_sample *sample);

/* Why the thread was not runnable. Every futex wait is CAUSE_LOCK here, timed out or not. */
enum cause clues_wait_cause(struct clues *clues, const struct record_wait *wait);

/* Whether it is a futex wait with a timeout. */
bool clues_is_timed_futex(struct clues *clues, const struct record_wait *wait);

/* Whether the waker did the waking itself. False for a task that an interrupt happened to find on
 * the CPU, and whenever there is no kernel stack to tell. */
bool clues_waker_acted(const struct clues *clues, const struct record_wake *wake);
