/* Joins the unwound and names parts into a stack table. */
#include "snapshot/stacks.h"

#include "common/error.h"
#include "contract/snapshot.h"
#include "snapshot/names.h"
#include "snapshot/snapshot.h"
#include "snapshot/unwound.h"

/* With inlined frames spelled out: in all distinct places, and in all distinct stacks. */
#define PLACE_FRAMES_MAX (1U << 21)
#define STACK_FRAMES_MAX (1U << 24)

struct join {
    const struct window_info *info;
    struct unwound unwound;
    const struct name_table *names;
    struct stack_table *table;
    const char **paths; /* of the modules, in the table's memory */
};

/* The frames that one place stands for. */
struct expansion {
    struct frame *frames;
    size_t depth;
};

static void *owned(struct stack_table *table, void *block) {
    g_ptr_array_add(table->memory, block);
    return block;
}

static const struct named_address *names_of(const struct join *join, const struct place *place) {
    if (place->generated_name || (place->flags & PLACE_FILE_OFFSET))
        return NULL;
    return name_table_get(join->names, place->module, place->address);
}

static const char *module_of(const struct join *join, const struct place *place) {
    if (place->generated_name)
        return "[jit]";
    if (place->module != NO_MODULE)
        return join->paths[place->module];
    return place->flags & PLACE_UNMAPPED ? NULL : "[anonymous]";
}

static struct expansion expand(const struct join *join, const struct place *place) {
    const struct named_address *named = names_of(join, place);
    struct source_name generated = {.function =
                                        strings_at(join->unwound.strings, place->generated_name)};
    const struct source_name *names = named ? named->names : &generated;
    size_t depth = named ? named->depth : 1;

    struct frame *frames = owned(join->table, g_new(struct frame, depth));
    for (size_t i = 0; i < depth; i++)
        frames[i] = (struct frame){.function = names[i].function,
                                   .module = module_of(join, place),
                                   .file = names[i].file,
                                   .offset = place->address,
                                   .line = names[i].line,
                                   .inlined = i + 1 < depth,
                                   .guessed = place->flags & PLACE_GUESSED,
                                   .stitched = place->flags & PLACE_STITCHED};
    return (struct expansion){frames, depth};
}

static bool expand_places(const struct join *join, struct expansion *expansions) {
    size_t frames = 0;
    for (size_t i = 0; i < join->unwound.counts.places && frames <= PLACE_FRAMES_MAX; i++) {
        expansions[i] = expand(join, &join->unwound.places[i]);
        frames += expansions[i].depth;
    }
    return frames <= PLACE_FRAMES_MAX;
}

static bool build_stacks(const struct join *join, const struct expansion *expansions) {
    const struct unwound *unwound = &join->unwound;
    size_t total = 0;
    for (size_t i = 0; i < unwound->counts.frames; i++)
        total += expansions[unwound->frames[i]].depth;
    if (total > STACK_FRAMES_MAX)
        return false;

    const struct frame **next = owned(join->table, g_new(const struct frame *, total + 1));
    struct stack *stacks = owned(join->table, g_new(struct stack, unwound->counts.stacks));
    for (size_t i = 0; i < unwound->counts.stacks; i++) {
        const struct unwound_stack *stack = &unwound->stacks[i];
        const struct frame **first = next;
        for (size_t j = stack->first; j < stack->first + stack->depth; j++)
            for (size_t k = 0; k < expansions[unwound->frames[j]].depth; k++)
                *next++ = &expansions[unwound->frames[j]].frames[k];
        stacks[i] = (struct stack){first, (size_t)(next - first), stack->end};
    }
    for (size_t i = 0; i < unwound->counts.numbers; i++)
        g_ptr_array_add(join->table->stacks, &stacks[unwound->numbers[i]]);
    return true;
}

/* The table must outlive the parts, so it takes or copies every string. */
static void own_strings(struct join *join, struct name_table *names) {
    struct stack_table *table = join->table;
    g_ptr_array_extend_and_steal(table->memory, g_ptr_array_ref(names->memory));
    g_ptr_array_extend_and_steal(table->warnings, g_ptr_array_ref(names->warnings));
    struct strings *strings = &join->unwound.strings;
    strings->bytes = owned(table, g_memdup2(strings->bytes, strings->size));

    GArray *modules = join->info->modules;
    join->paths = owned(table, g_new(const char *, modules->len));
    for (guint i = 0; i < modules->len; i++)
        join->paths[i] =
            owned(table, g_strdup(g_array_index(modules, struct window_module, i).path));
}

static struct stack_table *join_parts(const struct window_info *info, GBytes *unwound_part,
                                      GBytes *names_part, GError **error) {
    AUTO(name_table) names = name_table_parse(names_part, error);
    struct join join = {.info = info, .names = names};
    if (!names || !unwound_parse(unwound_part, info->modules->len, &join.unwound, error))
        return NULL;

    join.table = stack_table_new();
    own_strings(&join, names);
    g_autofree struct expansion *expansions =
        g_new0(struct expansion, join.unwound.counts.places + 1);
    if (expand_places(&join, expansions) && build_stacks(&join, expansions))
        return join.table;
    stack_table_free(join.table);
    error_set(error, 0, "its stacks have more frames than spiked ever writes");
    return NULL;
}

bool stacks_load(struct snapshot *snapshot, GError **error) {
    g_autoptr(GBytes) names = snapshot_read_part(snapshot, PART_NAMES, error);
    g_autoptr(GBytes) unwound = names ? snapshot_read_part(snapshot, PART_UNWOUND, error) : NULL;
    if (!unwound)
        return false;

    struct stack_table *table = join_parts(snapshot->info, unwound, names, error);
    if (!table) {
        g_prefix_error(error, "snapshot %s: ", snapshot->info->id);
        return false;
    }
    stack_table_free(snapshot->stacks);
    snapshot->stacks = table;
    return true;
}
