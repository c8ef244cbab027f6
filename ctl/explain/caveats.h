/* What a verdict's evidence lacks. */
#pragma once

#include "explain/verdict.h"

/* Sets the verdict's `caveats` and `uncertain`. */
void verdict_add_caveats(struct verdict *verdict);

/* Why a stack ends before the thread's entry, and what would help. NULL for a complete one. */
const char *stack_end_explanation(enum stack_end end);
