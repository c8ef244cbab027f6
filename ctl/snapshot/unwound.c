#include "snapshot/unwound.h"

#include "common/error.h"
#include "contract/record.h"

#define PLACES_MAX (1U << 20)
#define STACKS_MAX (1U << 21)

struct unwound_writer {
    GArray *places;
    GArray *stacks;
    GArray *frames;
    GArray *numbers;
    GArray *current;           /* the frames of the stack in progress */
    GHashTable *place_indexes; /* the bytes of a place, to its index */
    GHashTable *stack_indexes; /* the bytes of a stack's frames and end, to its index */
    struct strings_writer strings;
};

static bool all_below(const uint32_t *indexes, size_t count, uint32_t limit) {
    for (size_t i = 0; i < count; i++)
        if (indexes[i] >= limit)
            return false;
    return true;
}

static bool indexes_are_sound(const struct unwound *unwound, size_t modules) {
    const struct unwound_counts *counts = &unwound->counts;
    for (size_t i = 0; i < counts->places; i++)
        if (unwound->places[i].module != NO_MODULE && unwound->places[i].module >= modules)
            return false;

    uint64_t first = 0;
    for (size_t i = 0; i < counts->stacks; i++) {
        if (unwound->stacks[i].first != first || unwound->stacks[i].end > STACK_FILTERED)
            return false;
        first += unwound->stacks[i].depth;
    }
    return first == counts->frames && all_below(unwound->frames, counts->frames, counts->places) &&
           all_below(unwound->numbers, counts->numbers, counts->stacks);
}

bool unwound_parse(GBytes *payload, size_t modules, struct unwound *ret, GError **error) {
    struct layout_reader reader = layout_read(payload);
    const struct unwound_counts *counts = layout_take(&reader, 1, sizeof *counts);
    if (!counts || counts->places > PLACES_MAX || counts->stacks > STACKS_MAX ||
        counts->numbers > STACKS_MAX)
        return fail(error, "its part 'unwound' is corrupt (bad counts)");

    ret->counts = *counts;
    ret->places = layout_take(&reader, counts->places, sizeof *ret->places);
    ret->stacks = layout_take(&reader, counts->stacks, sizeof *ret->stacks);
    ret->frames = layout_take(&reader, counts->frames, sizeof *ret->frames);
    ret->numbers = layout_take(&reader, counts->numbers, sizeof *ret->numbers);
    ret->strings = layout_take_strings(&reader, counts->string_bytes);
    if (reader.failed || !indexes_are_sound(ret, modules))
        return fail(error, "its part 'unwound' is corrupt (bad index)");
    return true;
}

static GHashTable *index_table_new(void) {
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

/* The index that these bytes have, which is the table's size if they are new to it. */
static uint32_t index_of(GHashTable *table, const void *bytes, size_t size) {
    g_autoptr(GBytes) key = g_bytes_new_static(bytes, size);
    gpointer known = NULL;
    if (g_hash_table_lookup_extended(table, key, NULL, &known))
        return GPOINTER_TO_UINT(known);
    guint index = g_hash_table_size(table);
    g_hash_table_insert(table, g_bytes_new(bytes, size), GUINT_TO_POINTER(index));
    return index;
}

struct unwound_writer *unwound_writer_new(void) {
    struct unwound_writer *writer = g_new0(struct unwound_writer, 1);
    writer->places = g_array_new(FALSE, FALSE, sizeof(struct place));
    writer->stacks = g_array_new(FALSE, FALSE, sizeof(struct unwound_stack));
    writer->frames = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    writer->numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    writer->current = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    writer->place_indexes = index_table_new();
    writer->stack_indexes = index_table_new();
    writer->strings = strings_writer_start();
    return writer;
}

void unwound_writer_free(struct unwound_writer *writer) {
    if (!writer)
        return;
    g_array_unref(writer->places);
    g_array_unref(writer->stacks);
    g_array_unref(writer->frames);
    g_array_unref(writer->numbers);
    g_array_unref(writer->current);
    g_hash_table_unref(writer->place_indexes);
    g_hash_table_unref(writer->stack_indexes);
    strings_writer_clear(&writer->strings);
    g_free(writer);
}

void unwound_writer_add_frame(struct unwound_writer *writer, struct place place,
                              const char *generated_name) {
    place.generated_name = strings_writer_add(&writer->strings, generated_name);
    uint32_t index = index_of(writer->place_indexes, &place, sizeof place);
    if (index == writer->places->len)
        g_array_append_val(writer->places, place);
    g_array_append_val(writer->current, index);
}

void unwound_writer_end_stack(struct unwound_writer *writer, enum stack_end end) {
    GArray *current = writer->current;
    struct unwound_stack stack = {.first = writer->frames->len, .depth = current->len, .end = end};
    g_array_append_val(current, stack.end);
    uint32_t index = index_of(writer->stack_indexes, current->data, current->len * sizeof index);
    if (index == writer->stacks->len) {
        g_array_append_val(writer->stacks, stack);
        g_array_append_vals(writer->frames, current->data, stack.depth);
    }
    g_array_append_val(writer->numbers, index);
    g_array_set_size(current, 0);
}

GBytes *unwound_writer_payload(const struct unwound_writer *writer) {
    const GString *strings = writer->strings.bytes;
    struct unwound_counts counts = {.places = writer->places->len,
                                    .stacks = writer->stacks->len,
                                    .frames = writer->frames->len,
                                    .numbers = writer->numbers->len,
                                    .string_bytes = (uint32_t)strings->len};
    GByteArray *payload = g_byte_array_new();
    layout_put(payload, &counts, sizeof counts);
    layout_put_array(payload, writer->places);
    layout_put_array(payload, writer->stacks);
    layout_put_array(payload, writer->frames);
    layout_put_array(payload, writer->numbers);
    layout_put(payload, strings->str, strings->len);
    return g_byte_array_free_to_bytes(payload);
}
