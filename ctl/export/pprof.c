/* A gzipped pprof profile with wall and CPU time. */
#define ZLIB_CONST
#include <inttypes.h>
#include <pprof.pb-c.h>
#include <string.h>
#include <zlib.h>

#include "common/foreach.h"
#include "explain/frames.h"
#include "export/formats.h"
#include "export/threads.h"
#include "render/wording.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

/* Elements that are made once for each key. */
struct table {
    GPtrArray *elements;
    GHashTable *numbers; /* key -> position, from 1 */
};

struct builder {
    struct call_tree *tree;
    GPtrArray *memory; /* every block of the profile */
    struct table texts;
    struct table modules;
    struct table functions;
    struct table locations;
    GPtrArray *samples;
};

#define KEEP(builder, ...) keep(builder, &(__VA_ARGS__), sizeof(__VA_ARGS__))

static void *keep(struct builder *builder, const void *data, size_t size) {
    void *copy = g_memdup2(data, size);
    g_ptr_array_add(builder->memory, copy);
    return copy;
}

static struct table table_new(void) {
    return (struct table){g_ptr_array_new(),
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void table_clear(struct table *table) {
    g_ptr_array_unref(table->elements);
    g_hash_table_unref(table->numbers);
}

/* The id of the element with that key. If there is none yet, a copy of `element` becomes it. */
static uint64_t intern(struct builder *builder, struct table *table, const char *key,
                       const void *element, size_t size) {
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(table->numbers, key));
    if (id == 0) {
        g_ptr_array_add(table->elements, keep(builder, element, size));
        id = table->elements->len;
        g_hash_table_insert(table->numbers, g_strdup(key), GUINT_TO_POINTER(id));
    }
    return id;
}

static uint64_t next_id(const struct table *table) {
    return table->elements->len + 1;
}

static int64_t text_index(struct builder *builder, const char *text) {
    return (int64_t)intern(builder, &builder->texts, text, text, strlen(text) + 1) - 1;
}

static uint64_t module_id(struct builder *builder, const char *path) {
    Pprof__Module module = PPROF__MODULE__INIT;
    module.id = next_id(&builder->modules);
    module.path_text = text_index(builder, path);
    module.has_functions = module.has_files = module.has_lines = module.has_inlined_frames = true;
    return intern(builder, &builder->modules, path, &module, sizeof module);
}

static uint64_t function_id(struct builder *builder, const struct call_site *site) {
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = next_id(&builder->functions);
    function.name_text = text_index(builder, site->name);
    function.file_text = text_index(builder, site->file);
    g_autofree char *key = g_strjoin("\n", site->name, site->file, NULL);
    return intern(builder, &builder->functions, key, &function, sizeof function);
}

static uint64_t location_id(struct builder *builder, const struct call_site *site) {
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = function_id(builder, site);
    line.number = site->line;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = next_id(&builder->locations);
    location.module_id = *site->module ? module_id(builder, site->module) : 0;
    location.address = site->offset;

    char key[96];
    snprintf(key, sizeof key, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx32, location.module_id,
             location.address, line.function_id, site->line);
    if (!g_hash_table_contains(builder->locations.numbers, key))
        location.line = KEEP(builder, line);
    return intern(builder, &builder->locations, key, &location, sizeof location);
}

/* pprof leaves out a sample with no frame, so time without a stack gets a frame for its state. */
static void set_stack(struct builder *builder, Pprof__Sample *sample, const struct weight *weight) {
    g_autoptr(GArray) path = call_tree_path(builder->tree, weight->node);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = path->len; i-- > 0;) {
        const struct call_site *site = call_site_at(builder->tree, g_array_index(path, guint, i));
        g_array_append_vals(ids, &(uint64_t){location_id(builder, site)}, 1);
    }
    if (ids->len == 0) {
        char none[] = "";
        g_autofree char *state = state_label(weight->state, weight->cause);
        g_autofree char *name = g_strdup_printf("[%s]", state);
        struct call_site site = {.name = name, .module = none, .file = none};
        g_array_append_vals(ids, &(uint64_t){location_id(builder, &site)}, 1);
    }
    sample->location_ids = keep(builder, ids->data, ids->len * sizeof(uint64_t));
    sample->n_location_ids = ids->len;
}

static Pprof__Label *label(struct builder *builder, const char *key, const char *value) {
    Pprof__Label message = PPROF__LABEL__INIT;
    message.key_text = text_index(builder, key);
    message.value_text = text_index(builder, value);
    return KEEP(builder, message);
}

static void add_thread(struct builder *builder, const struct timeline *thread,
                       struct interval when) {
    g_autofree char *name = thread_label(thread);
    g_autofree char *tid = g_strdup_printf("%" PRIu32, thread->tid);
    g_autoptr(GPtrArray) weights = thread_weights(thread, when, builder->tree);
    ARRAY_FOREACH (const struct weight, weight, weights) {
        bool on_cpu = weight->state == STATE_RUNNING && weight->cause != CAUSE_STEAL;
        int64_t values[] = {(int64_t)weight->ns, on_cpu ? (int64_t)weight->ns : 0};
        Pprof__Label *labels[] = {label(builder, "thread", name), label(builder, "tid", tid),
                                  label(builder, "state", thread_state_name(weight->state)),
                                  label(builder, "cause", cause_name(weight->cause))};
        Pprof__Sample sample = PPROF__SAMPLE__INIT;
        sample.values = KEEP(builder, values);
        sample.n_values = G_N_ELEMENTS(values);
        sample.labels = KEEP(builder, labels);
        sample.n_labels = G_N_ELEMENTS(labels);
        set_stack(builder, &sample, weight);
        g_ptr_array_add(builder->samples, KEEP(builder, sample));
    }
}

static Pprof__Measure *measure(struct builder *builder, const char *name) {
    Pprof__Measure message = PPROF__MEASURE__INIT;
    message.name_text = text_index(builder, name);
    message.unit_text = text_index(builder, "nanoseconds");
    return KEEP(builder, message);
}

/* pprof calls the first module the program. */
static void add_program(struct builder *builder, const struct verdict *verdict) {
    const struct stack *stack = verdict->finding.stack;
    g_autoptr(GArray) path =
        call_tree_path(builder->tree, call_tree_add_user(builder->tree, stack));
    for (guint i = 0; i < path->len && builder->modules.elements->len == 0; i++) {
        const struct call_site *site = call_site_at(builder->tree, g_array_index(path, guint, i));
        if (*site->module && !frame_is_runtime(site->frame))
            module_id(builder, site->module);
    }
}

static void write_gzipped(FILE *out, const Pprof__Profile *profile) {
    g_autofree uint8_t *packed = g_malloc(pprof__profile__get_packed_size(profile));
    z_stream stream = {.next_in = packed, .avail_in = (uInt)pprof__profile__pack(profile, packed)};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    for (int status = Z_OK; status == Z_OK;) {
        uint8_t block[BUFSIZ];
        stream.next_out = block;
        stream.avail_out = sizeof block;
        status = deflate(&stream, Z_FINISH);
        fwrite(block, 1, sizeof block - stream.avail_out, out);
    }
    deflateEnd(&stream);
}

#define SET_REPEATED(message, field, array) \
    ((message).field = (void *)(array)->pdata, (message).n_##field = (array)->len)

static void write_profile(FILE *out, struct builder *builder, const struct verdict *verdict) {
    g_autofree char *headline = wording_headline(verdict->snapshot->info);
    int64_t comments[] = {text_index(builder, headline), text_index(builder, verdict->summary)};
    Pprof__Measure *measures[] = {measure(builder, "wall"), measure(builder, "cpu")};
    Pprof__Profile profile = PPROF__PROFILE__INIT;
    profile.measures = measures;
    profile.n_measures = G_N_ELEMENTS(measures);
    profile.period_measure = measures[0];
    profile.default_measure_text = measures[0]->name_text;
    profile.comment_text = comments;
    profile.n_comment_text = G_N_ELEMENTS(comments);
    profile.started_ns = (int64_t)verdict->snapshot->info->started_ns;
    profile.duration_ns = (int64_t)interval_ns(verdict->when);
    SET_REPEATED(profile, samples, builder->samples);
    SET_REPEATED(profile, modules, builder->modules.elements);
    SET_REPEATED(profile, locations, builder->locations.elements);
    SET_REPEATED(profile, functions, builder->functions.elements);
    SET_REPEATED(profile, texts, builder->texts.elements);
    write_gzipped(out, &profile);
}

void export_pprof(FILE *out, const struct verdict *verdict, const GPtrArray *threads) {
    AUTO(call_tree) tree = call_tree_new(verdict->snapshot, CALLS_ALL);
    g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) samples = g_ptr_array_new();
    struct builder builder = {tree,        memory,      table_new(), table_new(),
                              table_new(), table_new(), samples};
    text_index(&builder, "");
    add_program(&builder, verdict);
    ARRAY_FOREACH (const struct timeline, thread, threads)
        add_thread(&builder, thread, verdict->when);
    write_profile(out, &builder, verdict);
    table_clear(&builder.texts);
    table_clear(&builder.modules);
    table_clear(&builder.functions);
    table_clear(&builder.locations);
}
