#include "scene.h"

#include <string.h>

#include "render/text.h"
#include "unit.h"

#define TIDS_MAX 10000
#define SAMPLE_PERIOD_MS 2

static void *kept(struct scene *scene, void *block) {
    g_ptr_array_add(scene->blocks, block);
    return block;
}

struct scene *scene_new(void) {
    const char *description =
        "{'id': '20260301-031207-9f3a61c2', 'watch': 'studio', 'name': 'render', 'pid': 100,"
        " 'tid': 101, 'process': 'studio', 'thread': 'frames', 'begin_ns': 1000000000,"
        " 'end_ns': 1400000000, 'window_end_ns': 1500000000, 'threshold_ns': 50000000,"
        " 'started_ns': 1772334727000412000, 'architecture': 'x86_64', 'capture': 'bpf'}";
    uint64_t length = strlen(description);
    uint64_t *payload = g_malloc0(sizeof length + padded_size(length));
    *payload = length;
    memcpy(payload + 1, description, length);
    g_autoptr(GBytes) window = g_bytes_new_take(payload, sizeof length + padded_size(length));

    struct scene *scene = g_new0(struct scene, 1);
    scene->blocks = g_ptr_array_new_with_free_func(g_free);
    scene->names = g_ptr_array_new();
    g_ptr_array_set_size(scene->names, TIDS_MAX);
    scene->stack_numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    scene->snapshot = snapshot_from_window(window, NULL);
    scene->snapshot->stacks = stack_table_new();
    scene_thread(scene, SLOW, "frames");
    return scene;
}

void scene_free(struct scene *scene) {
    verdict_free(scene->verdict);
    snapshot_free(scene->snapshot);
    g_hash_table_unref(scene->stack_numbers);
    g_ptr_array_unref(scene->names);
    g_ptr_array_unref(scene->blocks);
    g_free(scene);
}

static const struct frame *frame_of(struct scene *scene, const char *word) {
    const char *mark = strchr(word, '!');
    const char *function = mark ? mark + 1 : word;
    struct frame frame = {
        .function = *function ? kept(scene, g_strdup(function)) : NULL,
        .module = mark ? kept(scene, g_strndup(word, (size_t)(mark - word))) : "/opt/app",
        .file = mark ? NULL : "/src/app.c",
        .line = mark ? 0 : 7,
        .offset = 0x1a40,
    };
    return kept(scene, g_memdup2(&frame, sizeof frame));
}

static uint32_t stack_number(struct scene *scene, const char *text) {
    if (!g_hash_table_contains(scene->stack_numbers, text)) {
        g_auto(GStrv) words = g_strsplit(text, " ", -1);
        struct stack stack = {.depth = g_strv_length(words)};
        const struct frame **frames = kept(scene, g_new(const struct frame *, stack.depth));
        for (size_t i = 0; i < stack.depth; i++)
            frames[i] = frame_of(scene, words[i]);
        stack.frames = frames;
        GPtrArray *stacks = scene->snapshot->stacks->stacks;
        g_ptr_array_add(stacks, kept(scene, g_memdup2(&stack, sizeof stack)));
        g_hash_table_insert(scene->stack_numbers, g_strdup(text), GUINT_TO_POINTER(stacks->len));
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(scene->stack_numbers, text));
}

static uint64_t symbol_number(struct scene *scene, const char *word) {
    GArray *symbols = scene->snapshot->info->kernel_symbols;
    const char *mark = strchr(word, '!');
    const char *name = mark ? mark + 1 : word;
    for (guint i = 0; i < symbols->len; i++)
        if (g_str_equal(g_array_index(symbols, struct kernel_symbol, i).name, name))
            return i;
    struct kernel_symbol symbol = {g_strdup(name),
                                   g_strndup(word, mark ? (size_t)(mark - word) : 0)};
    return g_array_append_val(symbols, symbol)->len - 1;
}

static uint32_t pid_of(uint32_t tid) {
    return tid >= 1000 ? HOST : tid / 100 * 100;
}

void *scene_record(struct scene *scene, enum record_type type, size_t size, uint32_t tid, double at,
                   const char *kernel, const char *user) {
    g_auto(GStrv) words = g_strsplit(kernel ? kernel : "", " ", -1);
    size_t fixed_size = padded_size(size);
    size = fixed_size + g_strv_length(words) * sizeof(uint64_t);
    struct record *record = kept(scene, g_malloc0(size));
    *record = (struct record){MS(at), (uint32_t)size, (uint16_t)type, 0, pid_of(tid), tid};
    g_ptr_array_add(scene->snapshot->records, record);

    struct record_stacks *stacks = (struct record_stacks *)record_stacks(record);
    if (stacks) {
        *stacks = (struct record_stacks){(uint16_t)fixed_size, (uint16_t)g_strv_length(words),
                                         user ? stack_number(scene, user) : 0};
        for (size_t i = 0; words[i]; i++)
            ((uint64_t *)record_kernel_frames(record))[i] = symbol_number(scene, words[i]);
    }
    return record;
}

void scene_thread(struct scene *scene, uint32_t tid, const char *name) {
    struct record_thread *thread =
        scene_record(scene, RECORD_THREAD, sizeof *thread, tid, 0, NULL, NULL);
    thread->inner_tid = tid;
    g_strlcpy(thread->name, name, sizeof thread->name);
    scene->names->pdata[tid] = thread->name;
}

struct task_ref scene_task(const struct scene *scene, uint32_t tid, unsigned flags) {
    bool is_watched = scene->names->pdata[tid] != NULL;
    struct task_ref task = {pid_of(tid), tid,
                            flags | TASK_IS_KNOWN | (is_watched ? TASK_IS_WATCHED : 0), "stranger",
                            ""};
    return task;
}

void scene_add_wait(struct scene *scene, struct planted_wait planted) {
    double end = planted.end > 0 ? planted.end : planted.wake;
    struct record_wait *wait = scene_record(scene, RECORD_WAIT, sizeof *wait, planted.tid, end,
                                            planted.kernel, planted.user);
    wait->head.cpu = planted.cpu;
    wait->on_ns = MS(planted.on);
    wait->off_ns = MS(planted.off);
    wait->wake_ns = planted.runnable ? wait->off_ns : MS(planted.wake);
    wait->stolen_ns = MS(planted.stolen);
    memcpy(wait->arguments, planted.arguments, sizeof wait->arguments);
    wait->syscall = planted.syscall;
    wait->state = (uint16_t)(planted.state || planted.runnable ? planted.state : WAIT_SLEEPING);
    wait->flags = (uint16_t)planted.flags;
    wait->lock_owner = planted.owner;
    if (planted.predecessor)
        wait->predecessor = scene_task(scene, planted.predecessor, 0);
    if (planted.waker) {
        struct record_wake *wake = scene_record(
            scene, RECORD_WAKE, sizeof *wake, planted.tid, planted.wake,
            planted.waker_kernel ? planted.waker_kernel : BY_FUTEX, planted.waker_user);
        wake->waker = scene_task(scene, planted.waker, planted.waker_flags);
    }
}

void scene_add_run(struct scene *scene, struct planted_run run) {
    for (int i = 1; run.from + i * SAMPLE_PERIOD_MS <= run.to; i++) {
        struct record_sample *sample =
            scene_record(scene, RECORD_SAMPLE, sizeof *sample, run.tid,
                         run.from + i * SAMPLE_PERIOD_MS, run.kernel, run.user);
        sample->head.cpu = run.cpu;
        sample->on_ns = MS(run.from);
        sample->period_ns = MS(SAMPLE_PERIOD_MS);
        sample->syscall = run.syscall ? run.syscall : NO_SYSCALL;
        sample->flags = run.kernel ? SAMPLE_IN_KERNEL : 0;
    }
}

void scene_span(struct scene *scene, enum trigger_kind trigger, const char *name, double from,
                double to) {
    struct record_span *span =
        scene_record(scene, RECORD_SPAN, sizeof *span + strlen(name) + 1, SLOW, to, NULL, NULL);
    span->begin_ns = MS(from);
    span->trigger = (uint8_t)trigger;
    memcpy(span->name, name, strlen(name) + 1);
}

static int by_time(gconstpointer a, gconstpointer b) {
    uint64_t first = (*(const struct record *const *)a)->time_ns;
    uint64_t second = (*(const struct record *const *)b)->time_ns;
    return (first > second) - (first < second);
}

const struct verdict *scene_verdict(struct scene *scene) {
    g_ptr_array_sort(scene->snapshot->records, by_time);
    verdict_free(scene->verdict);
    scene->verdict = verdict_new(scene->snapshot);

    uint64_t states_ns = 0;
    uint64_t causes_ns = 0;
    for (size_t i = 0; i < THREAD_STATES; i++)
        states_ns += scene->verdict->profile->state_ns[i];
    for (size_t i = 0; i < CAUSES; i++)
        causes_ns += scene->verdict->profile->cause_ns[i];
    assert_int_equal(states_ns, interval_ns(scene->verdict->when));
    assert_int_equal(causes_ns, states_ns);
    assert_true(scene->verdict->profile->state_ns[STATE_UNKNOWN] <= states_ns);
    return scene->verdict;
}

char *scene_text(struct scene *scene, bool full) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    struct sheet sheet = sheet_for(out);
    view_print(&(struct view){.sheet = &sheet, .verdict = scene->verdict, .full = full});
    fclose(out);
    return text;
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in: %s", part, text);
}
