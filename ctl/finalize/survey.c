/* Which modules matter is decided before unwinding, so that a deferred snapshot can keep them: any
 * word of a stack may turn out to be a return address. */
#include "finalize/steps.h"

#include <errno.h>

#include "common/error.h"
#include "finalize/isolate.h"
#include "snapshot/mapped.h"
#include "symbols/perf_map.h"
#include "symbols/sorted.h"
#include "unwind/processor.h"

#define LOWEST_CODE_ADDRESS 4096
/* Keeps the modules part within its limit. */
#define GENERATED_NAMES_MAX 20000

struct perf_map_query {
    int fd;
    const GArray *addresses;
};

/* `anonymous`, unless NULL, collects the words that point into code that is no file's. */
static void survey_stack(struct job *job, const struct address_map *map,
                         const struct stored_stack *stored, GHashTable *anonymous) {
    const struct user_stack *stack = captured_content(stored);
    struct moment moment = address_map_at(map, stored->pid, stored->time_ns);
    const uint64_t *words = user_stack_registers(stack);
    for (size_t i = 0; i < stack->register_count + stack->bytes / sizeof *words; i++) {
        uint64_t address = arch_code_address(words[i]);
        const struct record_mapping *mapping =
            address >= LOWEST_CODE_ADDRESS ? moment_mapping(moment, address) : NULL;
        if (mapping && mapping->module < job->module_count)
            job->modules[mapping->module].used = true;
        else if (mapping && anonymous)
            g_hash_table_add(anonymous, (gpointer)&words[i]);
    }
}

/* Both ways in which unwinding may read each word: as it stands, and as a return address. */
static GArray *generated_addresses(struct job *job, const struct captured_stacks *captured,
                                   uint64_t pid) {
    g_autoptr(GHashTable) words = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < captured->stacks->len; i++) {
        const struct stored_stack *stored = captured->stacks->pdata[i];
        if (stored->pid == pid)
            survey_stack(job, captured->map, stored, words);
    }

    GArray *addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, words);
    for (gpointer word = NULL; g_hash_table_iter_next(&iterator, &word, NULL);) {
        uint64_t address = arch_code_address(*(const uint64_t *)word);
        uint64_t readings[] = {address - PROCESSOR_CALL_BACKSTEP, address};
        g_array_append_vals(addresses, readings, G_N_ELEMENTS(readings));
    }
    g_array_sort(addresses, by_leading_number);
    return addresses;
}

static GBytes *read_perf_map(const void *argument, GError **error) {
    const struct perf_map_query *query = argument;
    g_autoptr(GBytes) map = file_map(query->fd);
    if (!map) {
        error_set(error, errno, "cannot read it");
        return NULL;
    }
    g_autoptr(GPtrArray) found =
        perf_map_names(g_bytes_get_data(map, NULL), g_bytes_get_size(map), query->addresses);
    AUTO(name_table) names = name_table_new();
    for (guint i = 0; i < found->len; i++)
        if (found->pdata[i] && g_hash_table_size(names->addresses) < GENERATED_NAMES_MAX)
            name_table_set(names, 0, g_array_index(query->addresses, uint64_t, i),
                           &(struct source_name){.function = found->pdata[i]}, 1);
    return name_table_payload(names);
}

static void survey_perf_map(struct job *job, const struct captured_stacks *captured,
                            struct job_module *module) {
    progress_begin(job->progress, "keeping", module->stored->path, 0, 0);
    g_autoptr(GArray) addresses = generated_addresses(job, captured, module->stored->pid);
    struct perf_map_query query = {module->fd, addresses};
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) result =
        run_isolated(read_perf_map, &query, job->options.module_timeout_ns, job->progress, &error);
    AUTO(name_table) names = result ? name_table_parse(result, &error) : NULL;
    g_free(module->problem);
    module->problem = names ? NULL : g_strdup(error->message);
    if (!names)
        return;

    module->generated = generated_names_new();
    for (guint i = 0; i < addresses->len; i++) {
        const struct named_address *named =
            name_table_get(names, 0, g_array_index(addresses, uint64_t, i));
        if (named)
            generated_names_add(module->generated, named->address, named->names[0].function);
    }
}

void survey_stacks(struct job *job, const struct captured_stacks *captured) {
    for (guint i = 0; i < captured->stacks->len; i++)
        survey_stack(job, captured->map, captured->stacks->pdata[i], NULL);

    const GPtrArray *excluded = job->snapshot->info->options->excluded_modules;
    for (size_t i = 0; i < job->module_count; i++) {
        struct job_module *module = &job->modules[i];
        /* A stack that reaches an excluded module is left out, so there is no need to go on. */
        if (module_matches(excluded, module->stored->path))
            module->used = false;
        if (module->stored->kind == MODULE_PERF_MAP && module->fd >= 0 && !module->generated)
            survey_perf_map(job, captured, module);
    }
}
