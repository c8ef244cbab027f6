/* Names the places that the stacks pass through: from the cache, else module by module. */
#include "finalize/steps.h"

#include "finalize/isolate.h"
#include "finalize/module_names.h"
#include "symbols/sorted.h"

struct query {
    const struct job *job;
    const struct job_module *module;
    uint32_t index;
    const GArray *addresses; /* all that are wanted */
    GArray *uncached;
    struct name_table *cached;
};

/* For each module, a GArray of the addresses in it, ascending, each once. */
static GPtrArray *addresses_by_module(const struct job *job, const struct unwound *unwound) {
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < job->module_count; i++)
        g_ptr_array_add(all, g_array_new(FALSE, FALSE, sizeof(uint64_t)));

    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct place));
    g_array_append_vals(places, unwound->places, unwound->counts.places);
    g_array_sort(places, by_leading_number);
    for (guint i = 0; i < places->len; i++) {
        const struct place *place = &g_array_index(places, struct place, i);
        if (place->module == NO_MODULE || (place->flags & PLACE_FILE_OFFSET))
            continue;
        GArray *own = all->pdata[place->module];
        if (own->len == 0 || g_array_index(own, uint64_t, own->len - 1) != place->address)
            g_array_append_val(own, place->address);
    }
    return all;
}

static GBytes *read_names(const void *argument, G_GNUC_UNUSED GError **error) {
    const struct query *query = argument;
    AUTO(name_table)
    names = module_names_read(query->job, query->module, query->uncached, query->cached);
    return name_table_payload(names);
}

static GBytes *read_symbols(const void *argument, G_GNUC_UNUSED GError **error) {
    const struct query *query = argument;
    AUTO(name_table) names = module_names_from_symbols(query->module, query->uncached);
    return name_table_payload(names);
}

static struct name_table *ask(isolated_job reader, const struct query *query, GError **error) {
    const struct job *job = query->job;
    g_autoptr(GBytes) result =
        run_isolated(reader, query, job->options.module_timeout_ns, job->progress, error);
    return result ? name_table_parse(result, error) : NULL;
}

/* If the debug data hangs or crashes its reader, the kept symbols still name the functions. */
static struct name_table *read_uncached(const struct query *query) {
    g_autoptr(GError) error = NULL;
    struct name_table *names = ask(read_names, query, &error);
    names = names ? names : ask(read_symbols, query, NULL);
    names = names ? names : name_table_new();
    if (error)
        name_table_warn(names, "its debug data was not used: %s", error->message);
    return names;
}

static unsigned worth(const struct named_address *named) {
    if (!named)
        return 0;
    unsigned has_function = named->names[named->depth - 1].function != NULL;
    unsigned has_file = named->names[0].file != NULL;
    return has_function + has_file + (named->depth > 1);
}

static void consult_cache(struct query *query) {
    const struct job_module *module = query->module;
    g_autoptr(GBytes) stored =
        module->table ? shelf_read_cached_part(&query->job->shelf, module->key) : NULL;
    query->cached = stored ? name_table_parse(stored, NULL) : NULL;
    query->cached = query->cached ? query->cached : name_table_new();
    query->uncached = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; module->table && i < query->addresses->len; i++) {
        uint64_t address = g_array_index(query->addresses, uint64_t, i);
        if (!name_table_get(query->cached, 0, address))
            g_array_append_val(query->uncached, address);
    }
}

/* Returns whether any address has a line. */
static bool take_best(const struct query *query, const struct name_table *read,
                      const struct name_table *earlier, struct name_table *names) {
    bool has_lines = false;
    for (guint i = 0; i < query->addresses->len; i++) {
        uint64_t address = g_array_index(query->addresses, uint64_t, i);
        const struct named_address *best = name_table_get(query->cached, 0, address);
        const struct named_address *old =
            earlier ? name_table_get(earlier, query->index, address) : NULL;
        best = best ? best : name_table_get(read, 0, address);
        best = worth(old) > worth(best) ? old : best;
        if (worth(best) > 0) {
            name_table_set(names, query->index, address, best->names, best->depth);
            has_lines = has_lines || best->names[0].file;
        }
    }
    return has_lines;
}

static void resolve_module(struct query *query, const struct name_table *earlier,
                           struct name_table *names) {
    const char *path = query->module->stored->path;
    consult_cache(query);
    AUTO(name_table) read = query->uncached->len > 0 ? read_uncached(query) : name_table_new();
    bool has_lines = take_best(query, read, earlier, names);
    for (guint i = 0; i < read->warnings->len; i++)
        name_table_warn(names, "%s: %s", path, (const char *)read->warnings->pdata[i]);

    const struct module_table *table = query->module->table;
    if (!has_lines && query->uncached->len > 0 && read->warnings->len == 0 &&
        (table->flags & MODULE_HAS_DWARF))
        name_table_warn(names,
                        "%s: no lines were found; if this build is gone from that path, "
                        "give a copy of it to `spikectl finalize --search-dir`",
                        path);
    name_table_free(query->cached);
    g_array_unref(query->uncached);
}

static void warn_of_problems(const struct job *job, const struct unwound *unwound,
                             struct name_table *names) {
    g_autofree bool *seen = g_new0(bool, job->module_count + 1);
    for (size_t i = 0; i < unwound->counts.places; i++)
        seen[MIN(unwound->places[i].module, job->module_count)] = true;
    for (size_t i = 0; i < job->module_count; i++) {
        const struct job_module *module = &job->modules[i];
        if (module->problem && (seen[i] || module->stored->kind == MODULE_PERF_MAP))
            name_table_warn(names, "%s was not read: %s", module->stored->path, module->problem);
    }
    for (guint i = 0; i < job->warnings->len; i++)
        name_table_warn(names, "%s", (const char *)job->warnings->pdata[i]);
}

GBytes *resolve_places(struct job *job, const struct unwound *unwound,
                       const struct name_table *earlier) {
    g_autoptr(GPtrArray) addresses = addresses_by_module(job, unwound);
    size_t count = 0;
    for (size_t i = 0; i < job->module_count; i++) {
        job->modules[i].used = ((const GArray *)addresses->pdata[i])->len > 0;
        count += job->modules[i].used;
    }
    keep_modules(job, NULL);
    job_search_indexes(job);

    AUTO(name_table) names = name_table_new();
    size_t position = 0;
    for (uint32_t i = 0; i < job->module_count; i++) {
        if (!job->modules[i].used)
            continue;
        progress_begin(job->progress, "resolving", job->modules[i].stored->path, ++position, count);
        struct query query = {job, &job->modules[i], i, .addresses = addresses->pdata[i]};
        resolve_module(&query, earlier, names);
    }
    warn_of_problems(job, unwound, names);
    return name_table_payload(names);
}
