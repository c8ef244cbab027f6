/* --module and --exclude-module, as far as they can be decided without unwinding. The finalizer
 * decides the rest. */
#pragma once

#include "process/process.h"
#include "watch/watch.h"

/* Whether the stack is sure to be left out by this watch, the process's only one. */
bool module_filter_rejects(const struct watch *watch, struct process *process,
                           const struct user_stack *stack);
