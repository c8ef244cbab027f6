/* The mappings and files that a window's stacks point into. Only those go into the snapshot, and
 * only their descriptors to the finalizer. */
#pragma once

#include "process/process.h"
#include "store/store.h"

struct module_list;

struct module_list *module_list_new(void);
void module_list_free(struct module_list *list);
DEFINE_AUTO(module_list)

/* The process must outlive the list, unchanged. */
void module_list_note_stack(struct module_list *list, const struct process *process,
                            const struct user_stack *stack);

/* Fills in the window's modules, and appends MAPPING and JIT records to `records`. */
void module_list_finish(struct module_list *list, struct window *window, GByteArray *records);
