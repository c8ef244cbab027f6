/* The finalization of one snapshot, as its steps share it. */
#pragma once

#include "finalize/finalize.h"
#include "finalize/module_table.h"
#include "finalize/progress.h"
#include "finalize/shelf.h"

/* Which file on the shelf each module is, and the names that perf maps gave. */
#define PART_MODULES "modules"

struct job_module {
    const struct window_module *stored;
    int fd;                     /* the caller's, or -1 */
    bool used;                  /* a stack may pass through it */
    char *key;                  /* its name on the shelf, or NULL */
    struct module_table *table; /* NULL if it is unused or not to be had */
    char *problem;              /* why it is not to be had */
    bool may_turn_up;           /* a later attempt could do better */
    GHashTable *generated;      /* of a perf map: names by address; NULL if it was not read */
};

struct job {
    const struct snapshot *snapshot;
    struct finalize_options options; /* with the defaults filled in */
    struct shelf shelf;
    struct progress *progress;
    struct job_module *modules;
    size_t module_count;
    GPtrArray *search_dirs; /* absolute */
    GPtrArray *indexes;     /* see job_search_indexes() */
    GPtrArray *warnings;    /* that concern no single module */
};

/* With what an earlier finalization noted in PART_MODULES. NULL if that is corrupt. */
struct job *job_new(const struct snapshot *snapshot, const struct finalize_options *options,
                    GError **error);
void job_free(struct job *job);
DEFINE_AUTO(job)

/* Writes PART_MODULES and the list of the shelf's files that the snapshot needs. */
bool job_save_modules(const struct job *job, GError **error);

GHashTable *generated_names_new(void);
void generated_names_add(GHashTable *names, uint64_t address, const char *name);

/* The index of each search folder, as GBytes, brought up to date at the first call. */
const GPtrArray *job_search_indexes(struct job *job);

/* The very file that the process had mapped: by its descriptor, else by its path if that still
 * leads to it. May block, so it belongs in an isolated job. */
struct elf_file *job_module_open(const struct job_module *module, GError **error);
