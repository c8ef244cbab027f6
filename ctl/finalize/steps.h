/* The steps of finalization, in order. Each leaves a part behind, from which the next can start. */
#pragma once

#include "finalize/job.h"
#include "snapshot/names.h"

/* The stack bytes, and the mappings that give them meaning. */
struct captured_stacks {
    const GPtrArray *stacks; /* const struct stored_stack * */
    const struct address_map *map;
};

/* Marks the modules that a word in the stacks points into as used, and takes from each perf map
 * the names of such words. */
void survey_stacks(struct job *job, const struct captured_stacks *captured);

/* Gives each used module its table: from the shelf, else from its file, and then shelves it. Fails
 * only with `keep_only`, if the shelf cannot be written to. */
bool keep_modules(struct job *job, GError **error);

/* The payload of the unwound part. *ret_final says that the stack bytes have no more to give. */
GBytes *unwind_stacks(struct job *job, const struct captured_stacks *captured, bool *ret_final);

/* The payload of the names part. An address keeps its `earlier` names, which may be NULL, where
 * those say more. */
GBytes *resolve_places(struct job *job, const struct unwound *unwound,
                       const struct name_table *earlier);
