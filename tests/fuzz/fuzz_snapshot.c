/* The input is the content of a snapshot's parts, between separators, so that changes get past the
 * checksums. What is accepted is explained and rendered in every way. */
#include <string.h>

#include "fuzz.h"
#include "render/conclude.h"
#include "render/source_line.h"
#include "render/text.h"
#include "render/verdict_json.h"
#include "unwind/captured.h"

/* seeds.py writes the same. */
#define SEPARATOR "==part=="

/* In place of the real one, which would open the files that the input names. */
char *source_line_find(const struct frame *frame, const char *const *dirs G_GNUC_UNUSED) {
    return g_strdup(frame->file);
}

/* Never called. It keeps the unwinder and the symbol readers out of the build. */
struct snapshot *open_concluded_snapshot(const char *store G_GNUC_UNUSED,
                                         const char *id G_GNUC_UNUSED,
                                         GError **error G_GNUC_UNUSED) {
    g_assert_not_reached();
}

/* A copy of its own, so that the sanitizer sees a read past its end. */
static GBytes *next_piece(const uint8_t **at, const uint8_t *end) {
    const uint8_t *separator = memmem(*at, (size_t)(end - *at), SEPARATOR, strlen(SEPARATOR));
    GBytes *piece = g_bytes_new(*at, (size_t)((separator ? separator : end) - *at));
    *at = separator ? separator + strlen(SEPARATOR) : end;
    return piece;
}

static struct snapshot *open_window(GBytes *description, GBytes *records, GError **error) {
    uint64_t length = g_bytes_get_size(description);
    size_t records_at = sizeof length + padded_size(length);
    size_t size = records_at + g_bytes_get_size(records);
    char *payload = g_malloc0(size);
    memcpy(payload, &length, sizeof length);
    if (length > 0)
        memcpy(payload + sizeof length, g_bytes_get_data(description, NULL), length);
    if (size > records_at)
        memcpy(payload + records_at, g_bytes_get_data(records, NULL), size - records_at);
    g_autoptr(GBytes) window = g_bytes_new_take(payload, size);
    return snapshot_from_window(window, error);
}

static void check_time_adds_up(json_object *verdict) {
    json_object *time = json_get(verdict, "time", json_type_object);
    uint64_t total_ns = 0;
    json_object_object_foreach(time, key, value) {
        total_ns += json_get_number(time, key);
    }
    g_assert_cmpuint(total_ns, ==, json_get_number(verdict, "duration_ns"));
}

static void render(const struct snapshot *snapshot, size_t variant) {
    AUTO(verdict) verdict = verdict_new(snapshot);
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    struct breakdown_options breakdown = {(enum grouping)(variant % 3), none, none};
    g_autoptr(GPtrArray) rows = breakdown_new(verdict, &breakdown);

    g_autoptr(json_object) json = verdict_to_json(verdict);
    verdict_json_add_groups(json, rows);
    check_time_adds_up(json);
    g_assert_true(g_utf8_validate(json_compact(json), -1, NULL));

    g_autofree char *text = NULL;
    size_t size = 0;
    struct sheet sheet = {.out = open_memstream(&text, &size), .width = 80};
    struct view view = {.sheet = &sheet, .verdict = verdict, .full = variant % 2};
    view_print(&view);
    view_print_breakdown(&view, breakdown.grouping, rows);
    fclose(sheet.out);
    g_assert_true(g_utf8_validate_len(text, size, NULL) && !strpbrk(text, "\x1b\r\a"));
}

static void add_part(struct snapshot *snapshot, const char *name, GBytes *payload) {
    const void *bytes = g_bytes_get_data(payload, NULL);
    g_assert_true(snapshot_write_part(snapshot, name, bytes, g_bytes_get_size(payload), NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *at = data;
    g_autoptr(GBytes) description = next_piece(&at, data + size);
    g_autoptr(GBytes) records = next_piece(&at, data + size);
    g_autoptr(GBytes) unwound = next_piece(&at, data + size);
    g_autoptr(GBytes) names = next_piece(&at, data + size);
    g_autoptr(GBytes) stacks = next_piece(&at, data + size);

    GError *error = NULL;
    g_autoptr(GPtrArray) captured = captured_stacks_parse(stacks, &error);
    accepted(captured, &error);
    AUTO(snapshot) unframed = snapshot_from_window(description, &error);
    accepted(unframed, &error);

    AUTO(snapshot) snapshot = open_window(description, records, &error);
    if (!accepted(snapshot, &error))
        return 0;
    add_part(snapshot, PART_UNWOUND, unwound);
    add_part(snapshot, PART_NAMES, names);
    if (!accepted(stacks_load(snapshot, &error), &error))
        snapshot->stacks = stack_table_new();
    render(snapshot, size);
    return 0;
}

/* Most of libFuzzer's own changes shift what follows them, which ruins every later record. So most
 * changes here stay in place: one word is altered, or gets the value of another. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed) {
    const size_t word = sizeof(uint64_t);
    if (size < word || seed % 4 == 0)
        return LLVMFuzzerMutate(data, size, size_max);
    size_t at = seed / 4 % (size - word + 1);
    size_t distance = word * (1 + (seed >> 20) % 64);
    if (seed % 4 == 1 && distance <= at)
        memcpy(data + at, data + at - distance, word);
    else
        LLVMFuzzerMutate(data + at, word, word);
    return size;
}
