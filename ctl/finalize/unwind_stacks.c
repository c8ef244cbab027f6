/* Unwinds, stitches and filters the stacks of a snapshot. */
#include "finalize/steps.h"

#include "unwind/stitch.h"

enum module_role {
    ROLE_NONE = 0,
    ROLE_WANTED = 1 << 0,
    ROLE_EXCLUDED = 1 << 1,
};

static void walk_clear(gpointer walk) {
    g_array_unref(((struct walk *)walk)->frames);
}

static GArray *walk_all(struct job *job, const struct captured_stacks *captured) {
    g_autoptr(GPtrArray) code = g_ptr_array_new();
    for (size_t i = 0; i < job->module_count; i++)
        g_ptr_array_add(code, job->modules[i].table ? &job->modules[i].table->code : NULL);

    AUTO(unwinder) unwinder = unwinder_new(captured->map, code);
    GArray *walks = g_array_new(FALSE, FALSE, sizeof(struct walk));
    g_array_set_clear_func(walks, walk_clear);
    for (guint i = 0; i < captured->stacks->len; i++) {
        struct walk walk = unwinder_walk(unwinder, captured->stacks->pdata[i]);
        g_array_append_val(walks, walk);
        progress_show(job->progress, 0);
    }
    return walks;
}

static unsigned role_of(const struct watch_options *options, const char *path) {
    bool wanted = options->modules->len == 0 || module_matches(options->modules, path);
    return (wanted ? ROLE_WANTED : 0U) |
           (module_matches(options->excluded_modules, path) ? ROLE_EXCLUDED : 0U);
}

/* `roles` has one for each module, then one for code that is no module's. */
static bool passes_filters(const struct job *job, const unsigned *roles, const struct walk *walk) {
    unsigned seen = job->snapshot->info->options->modules->len == 0 ? ROLE_WANTED : ROLE_NONE;
    for (guint i = 0; i < walk->frames->len; i++) {
        uint32_t module = g_array_index(walk->frames, struct walked_frame, i).place.module;
        seen |= roles[MIN(module, job->module_count)];
    }
    return seen == ROLE_WANTED;
}

static bool needs_missing_module(const struct job *job, const struct walk *walk) {
    for (guint i = 0; i < walk->frames->len; i++) {
        uint32_t module = g_array_index(walk->frames, struct walked_frame, i).place.module;
        if (module != NO_MODULE && job->modules[module].may_turn_up)
            return true;
    }
    return false;
}

static GHashTable *perf_maps_by_pid(const struct job *job) {
    GHashTable *maps = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < job->module_count; i++)
        if (job->modules[i].generated)
            g_hash_table_insert(maps, GUINT_TO_POINTER(job->modules[i].stored->pid),
                                job->modules[i].generated);
    return maps;
}

static void write_walk(struct unwound_writer *writer, const struct walk *walk,
                       GHashTable *perf_map) {
    for (guint i = 0; i < walk->frames->len; i++) {
        const struct walked_frame *frame = &g_array_index(walk->frames, struct walked_frame, i);
        const char *name = frame->generated_name;
        if (!name && perf_map && frame->place.module == NO_MODULE)
            name = g_hash_table_lookup(perf_map, &frame->place.address);
        unwound_writer_add_frame(writer, frame->place, name);
    }
    unwound_writer_end_stack(writer, walk->end);
}

GBytes *unwind_stacks(struct job *job, const struct captured_stacks *captured, bool *ret_final) {
    g_autofree char *subject = g_strdup_printf("%u stacks", captured->stacks->len);
    progress_begin(job->progress, "unwinding", subject, 0, 0);
    const struct watch_options *options = job->snapshot->info->options;
    g_autoptr(GArray) walks = walk_all(job, captured);
    if (!options->no_stitching)
        stitch_walks(job->snapshot->records, captured->stacks, walks);

    g_autofree unsigned *roles = g_new(unsigned, job->module_count + 1);
    for (size_t i = 0; i < job->module_count; i++)
        roles[i] = role_of(options, job->modules[i].stored->path);
    roles[job->module_count] = ROLE_NONE;

    g_autoptr(GHashTable) perf_maps = perf_maps_by_pid(job);
    AUTO(unwound_writer) writer = unwound_writer_new();
    *ret_final = true;
    for (guint i = 0; i < walks->len; i++) {
        const struct walk *walk = &g_array_index(walks, struct walk, i);
        const struct stored_stack *stored = captured->stacks->pdata[i];
        *ret_final = *ret_final && !needs_missing_module(job, walk);
        if (passes_filters(job, roles, walk))
            write_walk(writer, walk, g_hash_table_lookup(perf_maps, GUINT_TO_POINTER(stored->pid)));
        else
            unwound_writer_end_stack(writer, STACK_FILTERED);
    }
    return unwound_writer_payload(writer);
}
