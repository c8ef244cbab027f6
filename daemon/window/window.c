#include "window/window.h"

#include <string.h>

#include "common/foreach.h"
#include "common/part.h"
#include "common/record.h"
#include "ring/segment.h"
#include "window/cast.h"
#include "window/describe.h"
#include "window/module_list.h"

/* Finalizing takes time for each stack. */
#define EXTRA_STACKS_MAX 2000
#define STACKS_MAX 50000
/* Records are held whole until they are compressed, and compress at least this well. */
#define RECORD_BYTES_FACTOR 3
#define RECORD_BYTES_MAX (sizeof(struct record_wait) + KERNEL_FRAMES_MAX * sizeof(uint64_t))

struct cutting {
    const struct window_request *request;
    struct window_info *info;
    GByteArray *records;
    struct part_writer *stacks;
    uint32_t stack_count;
    GByteArray *scratch;
    struct module_list *modules;
    GHashTable *symbols; /* index plus one, by name */
    GHashTable *named;   /* the tids that have a THREAD record */
};

static void append(struct cutting *cutting, const struct record *record) {
    g_byte_array_append(cutting->records, (const uint8_t *)record, record->size);
}

static void add_thread(struct cutting *cutting, const struct record_thread *record) {
    if (!g_hash_table_add(cutting->named, GUINT_TO_POINTER(record->head.tid)))
        return;
    append(cutting, &record->head);
    if (record->head.tid == cutting->request->spike->tid) {
        cutting->info->thread = g_strdup(record->name);
        cutting->info->inner_tid = record->inner_tid;
    }
}

static void name_thread(struct cutting *cutting, uint32_t pid, uint32_t tid) {
    if (g_hash_table_contains(cutting->named, GUINT_TO_POINTER(tid)))
        return;
    const struct process *process = process_find(cutting->request->processes, pid);
    const struct thread *thread = process ? process_thread(process, tid) : NULL;
    if (thread) {
        struct record_thread record = thread_record(process, thread);
        add_thread(cutting, &record);
    }
}

static uint64_t symbol_index(struct cutting *cutting, struct kernel_name name) {
    guint known = GPOINTER_TO_UINT(g_hash_table_lookup(cutting->symbols, name.symbol));
    if (known)
        return known - 1;
    struct kernel_symbol symbol = {g_strdup(name.symbol ? name.symbol : ""), g_strdup(name.module)};
    GArray *symbols = g_array_append_val(cutting->info->kernel_symbols, symbol);
    g_hash_table_insert(cutting->symbols, (gpointer)name.symbol, GUINT_TO_POINTER(symbols->len));
    return symbols->len - 1;
}

/* Kernel addresses are secret and mean nothing elsewhere, so names replace them. A return address
 * can lie just past its function. */
static uint16_t name_kernel_frames(struct cutting *cutting, const struct record *record,
                                   uint64_t *to) {
    struct capture *capture = cutting->request->capture;
    const uint64_t *addresses = record_kernel_frames(record);
    bool is_hook = record->type != RECORD_SAMPLE;
    uint16_t count = 0;
    for (int i = 0; i < MIN(record_stacks(record)->kernel_frames, KERNEL_FRAMES_MAX); i++) {
        struct kernel_name name = capture->operations->kernel_name(capture, addresses[i] - (i > 0));
        if (count > 0 || !is_hook || (name.symbol && !name.is_ours))
            to[count++] = symbol_index(cutting, name);
    }
    return count;
}

static const struct task_ref *actor_of(const struct record *record) {
    if (record->type == RECORD_WAKE)
        return &((const struct record_wake *)record)->waker;
    return record->type == RECORD_SIGNAL ? &((const struct record_signal *)record)->sender : NULL;
}

/* Its number, or 0 if it is left out. */
static uint32_t add_user_stack(struct cutting *cutting, const struct record *record,
                               uint32_t stacks_max) {
    const struct task_ref *actor = actor_of(record);
    struct stored_stack entry = {
        .time_ns = record->time_ns,
        .pid = actor ? actor->pid : record->pid,
        .tid = actor ? actor->tid : record->tid,
    };
    const struct process *process = process_find(cutting->request->processes, entry.pid);
    if (!process || !(process->watches & cutting->request->watch_bit))
        return 0;
    if (cutting->stack_count >= stacks_max ||
        !part_writer_has_room(cutting->stacks, 2 * STACK_BYTES_MAX,
                              cutting->request->limit_bytes)) {
        cutting->info->omitted_stacks++;
        return 0;
    }
    const struct user_stack *stack = segment_user_stack(record, cutting->scratch);
    part_writer_add(cutting->stacks, &entry, sizeof entry);
    part_writer_add(cutting->stacks, stack, user_stack_size(stack));
    module_list_note_stack(cutting->modules, process, stack);
    return ++cutting->stack_count;
}

static void add_with_stacks(struct cutting *cutting, const struct record *record,
                            uint32_t stacks_max) {
    union {
        struct record head;
        uint64_t words[RECORD_BYTES_MAX / sizeof(uint64_t)];
    } copy;
    uint16_t offset = record_stacks(record)->offset;
    memcpy(&copy, record, offset);
    struct record_stacks *stacks = (struct record_stacks *)(&copy.head + 1);
    stacks->kernel_frames =
        name_kernel_frames(cutting, record, copy.words + offset / sizeof(uint64_t));
    if (stacks->user)
        stacks->user = add_user_stack(cutting, record, stacks_max);
    copy.head.size = (uint32_t)record_size_without_user_stack(&copy.head);
    append(cutting, &copy.head);
}

/* Returns how many there was no room for. */
static uint64_t add_records(struct cutting *cutting, const GPtrArray *records,
                            uint32_t stacks_max) {
    uint64_t left_out = 0;
    ARRAY_FOREACH (const struct record, record, records) {
        if (cutting->records->len > cutting->request->limit_bytes * RECORD_BYTES_FACTOR &&
            record->type != RECORD_THREAD) {
            left_out++;
            continue;
        }
        name_thread(cutting, record->pid, record->tid);
        name_thread(cutting, record->pid, record->pid);
        const struct task_ref *actor = actor_of(record);
        if (actor)
            name_thread(cutting, actor->pid, actor->tid);
        if (record->type == RECORD_THREAD)
            add_thread(cutting, (const struct record_thread *)record);
        else if (record_stacks(record))
            add_with_stacks(cutting, record, stacks_max);
        else
            append(cutting, record);
    }
    return left_out;
}

static void add_cast(struct cutting *cutting) {
    const struct spike *spike = cutting->request->spike;
    struct cast cast = cast_choose(cutting->request);
    name_thread(cutting, spike->pid, spike->tid);
    cutting->info->lost_records +=
        cast.dropped_tasks + add_records(cutting, cast.principals, STACKS_MAX);
    uint32_t stacks_max = cutting->stack_count + EXTRA_STACKS_MAX;
    cutting->info->omitted_stacks +=
        add_records(cutting, cast.extras, shows_every_thread(spike) ? STACKS_MAX : stacks_max);
    cast_clear(&cast);
}

static GBytes *encode_window(const struct cutting *cutting, GError **error) {
    static const char padding[sizeof(uint64_t)];
    g_autoptr(json_object) json = window_info_to_json(cutting->info);
    const char *text = json_compact(json);
    uint64_t length = strlen(text);

    AUTO(part_writer) writer = part_writer_new(PART_WINDOW);
    part_writer_add(writer, &length, sizeof length);
    part_writer_add(writer, text, length);
    part_writer_add(writer, padding, padded_size(length) - length);
    part_writer_add(writer, cutting->records->data, cutting->records->len);
    return part_writer_finish(writer, error);
}

struct window *window_cut(const struct window_request *request, GError **error) {
    AUTO(window) window = g_new0(struct window, 1);
    window->info = describe_window(request);
    window->modules = g_array_new(FALSE, FALSE, sizeof(struct module_file));

    g_autoptr(GByteArray) records = g_byte_array_new();
    g_autoptr(GByteArray) scratch = g_byte_array_new();
    g_autoptr(GHashTable) symbols = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    AUTO(part_writer) stacks = part_writer_new(PART_STACKS);
    AUTO(module_list) modules = module_list_new();
    struct cutting cutting = {
        .request = request,
        .info = window->info,
        .records = records,
        .stacks = stacks,
        .scratch = scratch,
        .modules = modules,
        .symbols = symbols,
        .named = named,
    };
    add_cast(&cutting);
    module_list_finish(modules, window, records);

    window->stacks_part = part_writer_finish(stacks, error);
    window->window_part = window->stacks_part ? encode_window(&cutting, error) : NULL;
    return window->window_part ? g_steal_pointer(&window) : NULL;
}
