#include "own_snapshot.h"

#include <fcntl.h>
#include <libunwind.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "arch/arch.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/part.h"
#include "contract/snapshot.h"
#include "finalize/finalize.h"
#include "snapshot/layout.h"
#include "unit.h"

/* A line of /proc/self/maps: range, permissions, offset, device, inode, path. */
static void add_mapping(struct own_snapshot *own, const char *line) {
    const char *path = strchr(line, '/');
    struct stat status;
    if (!path || !strstr(line, " r-xp ") || stat(path, &status) < 0)
        return;

    uint64_t words[sizeof(struct record_mapping) / 8 + 1] = {0};
    struct record_mapping *mapping = (struct record_mapping *)words;
    char *rest = NULL;
    mapping->head = (struct record){.size = sizeof words, .type = RECORD_MAPPING, .pid = OWN_PID};
    mapping->start = g_ascii_strtoull(line, &rest, 16);
    mapping->end = g_ascii_strtoull(rest + 1, &rest, 16);
    mapping->file_offset = g_ascii_strtoull(rest + strlen(" r-xp "), NULL, 16);
    mapping->until_ns = UINT64_MAX;
    mapping->module = own->info->modules->len;
    own_snapshot_add_record(own, &mapping->head);

    struct window_module module = {.path = g_strdup(path),
                                   .inode = status.st_ino,
                                   .size = (uint64_t)status.st_size,
                                   .modified_ns = timespec_ns(status.st_mtim)};
    g_array_append_val(own->info->modules, module);
}

int own_snapshot_setup(void **state) {
    struct own_snapshot *own = g_new0(struct own_snapshot, 1);
    own->store = g_dir_make_tmp("spiked-test-XXXXXX", NULL);
    own->info = window_info_new();
    own->info->id = g_strdup(OWN_ID);
    own->info->architecture = g_strdup(ARCH_NAME);
    own->info->options = watch_options_new();
    own->records = g_byte_array_new();
    own->stacks = g_byte_array_new();

    g_autofree char *maps = file_text_at(AT_FDCWD, "/proc/self/maps", 1 << 20);
    g_auto(GStrv) lines = g_strsplit(maps, "\n", 0);
    for (char **line = lines; *line; line++)
        add_mapping(own, *line);
    *state = own;
    return 0;
}

static void empty_store(const struct own_snapshot *own) {
    g_autoptr(DIR) listing = opendir(own->store);
    for (const char *name; (name = folder_next(listing));)
        assert_true(folder_remove_at(dirfd(listing), name));
}

int own_snapshot_teardown(void **state) {
    struct own_snapshot *own = *state;
    empty_store(own);
    rmdir(own->store);
    g_free(own->store);
    window_info_free(own->info);
    g_byte_array_unref(own->records);
    g_byte_array_unref(own->stacks);
    g_free(own);
    return 0;
}

static uint64_t top_of_stack(void) {
    pthread_attr_t attributes;
    void *bottom = NULL;
    size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    return (uintptr_t)bottom + size;
}

__attribute__((noinline, no_sanitize("address"))) struct user_stack *own_stack_capture(void) {
    unw_context_t context = {0};
    unw_cursor_t cursor;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    unw_word_t registers[ARCH_REGISTERS] = {0};
    for (int i = 0; i < ARCH_REGISTERS; i++)
        unw_get_reg(&cursor, i, &registers[i]);

    uint64_t start = registers[ARCH_REGISTER_SP];
    struct user_stack head = {.valid_registers = (UINT64_C(1) << ARCH_REGISTERS) - 1,
                              .address = start,
                              .bytes = (uint32_t)(top_of_stack() - start),
                              .register_count = ARCH_REGISTERS};
    struct user_stack *stack = g_malloc(user_stack_size(&head));
    *stack = head;
    memcpy(stack + 1, registers, sizeof registers);
    /* Word by word, since a sanitizer would object to memcpy() over its red zones. */
    const volatile uint64_t *from = GSIZE_TO_POINTER(start); /* NOLINT(performance-no-int-to-ptr) */
    for (size_t i = 0; i < head.bytes / 8; i++)
        ((uint64_t *)user_stack_words(stack))[i] = from[i];
    return stack;
}

void own_snapshot_add_record(struct own_snapshot *own, const struct record *record) {
    layout_put(own->records, record, record->size);
}

void own_snapshot_add_stack(struct own_snapshot *own, uint32_t tid, uint64_t time_ns,
                            const struct user_stack *stack) {
    struct record_sample sample = {.head = {time_ns, sizeof sample, RECORD_SAMPLE, 0, OWN_PID, tid},
                                   .stacks = {.offset = sizeof sample, .user = ++own->stack_count}};
    own_snapshot_add_record(own, &sample.head);
    struct stored_stack stored = {time_ns, OWN_PID, tid};
    layout_put(own->stacks, &stored, sizeof stored);
    layout_put(own->stacks, stack, user_stack_size(stack));
}

static void write_part(int folder, const char *name, const GByteArray *payload) {
    g_autoptr(GBytes) part = part_encode(name, payload->data, payload->len, NULL);
    assert_true(file_create_at(folder, name, part, STORE_SECRET_MODE, NULL));
}

void own_snapshot_store(const struct own_snapshot *own) {
    g_autoptr(json_object) json = window_info_to_json(own->info);
    const char *text = json_compact(json);
    uint64_t length = strlen(text);
    g_autoptr(GByteArray) window = g_byte_array_new();
    layout_put(window, &length, sizeof length);
    layout_put(window, text, length);
    layout_put(window, own->records->data, own->records->len);

    empty_store(own);
    g_autofree char *path = g_build_filename(own->store, OWN_ID, NULL);
    assert_int_equal(mkdir(path, STORE_FOLDER_MODE), 0);
    AUTO_FD folder = open(path, O_RDONLY | O_CLOEXEC);
    write_part(folder, PART_WINDOW, window);
    write_part(folder, PART_STACKS, own->stacks);
}

struct snapshot *own_snapshot_finalize(const struct own_snapshot *own) {
    own_snapshot_store(own);
    g_autoptr(GError) error = NULL;
    struct snapshot *snapshot = snapshot_open(own->store, OWN_ID, &error);
    if (!snapshot || !finalize_snapshot(snapshot, NULL, &error))
        fail_msg("%s", error->message);
    return snapshot;
}

const struct stack *stack_numbered(const struct snapshot *snapshot, size_t number) {
    assert_in_range(number, 1, snapshot->stacks->stacks->len);
    return snapshot->stacks->stacks->pdata[number - 1];
}

char *stack_text(const struct snapshot *snapshot, size_t number) {
    const struct stack *stack = stack_numbered(snapshot, number);
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < stack->depth; i++) {
        const char *function = stack->frames[i]->function;
        g_string_append_printf(text, "%s%s", i > 0 ? " < " : "", function ? function : "?");
    }
    return g_string_free(text, FALSE);
}
