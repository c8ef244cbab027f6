#include "service/hook.h"

#include <string.h>

#define WAITING_RUNS_MAX 32
#define WAITING_BYTES_MAX (2U << 20)

struct run {
    char *id;
    GBytes *input;
};

struct hook {
    sd_event *event;
    char *store;
    struct notice_sink notices;
    char **command;
    uint64_t timeout_ns;
    GQueue runs; /* the first is the child's */
    size_t bytes;
    struct child *child;
    struct completion idle;
    uint64_t failures;
};

static void start_next(struct hook *hook);

static void run_free(void *data) {
    struct run *run = data;
    g_free(run->id);
    g_bytes_unref(run->input);
    g_free(run);
}

static void report_failure(struct hook *hook, const char *id, const char *reason) {
    g_autofree char *text = g_strdup_printf("OnSpike failed for %s: %s", id, reason);
    hook->failures++;
    hook->notices.call(hook->notices.user, text);
}

static void finish_first(struct hook *hook, const GError *error) {
    struct run *run = g_queue_pop_head(&hook->runs);
    hook->bytes -= g_bytes_get_size(run->input);
    if (error)
        report_failure(hook, run->id, error->message);
    run_free(run);
}

static void on_done(void *user, GBytes *output G_GNUC_UNUSED, const GError *error) {
    struct hook *hook = user;
    hook->child = NULL;
    finish_first(hook, error);
    start_next(hook);
}

static struct child *start(struct hook *hook, const struct run *run, GError **error) {
    g_autofree char *id = g_strconcat("SPIKED_ID=", run->id, NULL);
    g_autofree char *store = g_strconcat("SPIKED_STORE=", hook->store, NULL);
    struct child_request request = {.arguments = (const char *const *)hook->command,
                                    .input = run->input,
                                    .timeout_ns = hook->timeout_ns,
                                    .variables = (const char *const[]){id, store, NULL},
                                    .discard_output = true};
    return child_start(hook->event, &request, on_done, hook, error);
}

static void start_next(struct hook *hook) {
    while (!hook->child && hook->runs.head) {
        g_autoptr(GError) error = NULL;
        if (hook->command)
            hook->child = start(hook, hook->runs.head->data, &error);
        if (!hook->child)
            finish_first(hook, error);
    }
    if (!hook->child)
        complete(&hook->idle, NULL, NULL);
}

static GBytes *input_for(const struct stored_spike *spike) {
    g_autoptr(json_object) stand_in = json_object_new_object();
    json_set_text(stand_in, "id", spike->id);
    json_set_text(stand_in, "watch", spike->watch);
    char *line = g_strconcat(json_compact(spike->verdict ? spike->verdict : stand_in), "\n", NULL);
    return g_bytes_new_take(line, strlen(line));
}

void hook_run(struct hook *hook, const struct stored_spike *spike) {
    if (!hook->command)
        return;
    if (hook->runs.length > WAITING_RUNS_MAX || hook->bytes > WAITING_BYTES_MAX) {
        report_failure(hook, spike->id, "skipped, because too many earlier runs are waiting");
        return;
    }
    struct run *run = g_new(struct run, 1);
    *run = (struct run){.id = g_strdup(spike->id), .input = input_for(spike)};
    hook->bytes += g_bytes_get_size(run->input);
    g_queue_push_tail(&hook->runs, run);
    start_next(hook);
}

struct hook *hook_new(sd_event *event, const char *store, struct notice_sink notices) {
    struct hook *hook = g_new(struct hook, 1);
    *hook = (struct hook){.event = event, .store = g_strdup(store), .notices = notices};
    return hook;
}

void hook_free(struct hook *hook) {
    if (!hook)
        return;
    child_cancel(hook->child);
    g_queue_clear_full(&hook->runs, run_free);
    g_strfreev(hook->command);
    g_free(hook->store);
    g_free(hook);
}

void hook_configure(struct hook *hook, char **command, uint64_t timeout_ns) {
    g_strfreev(hook->command);
    hook->command = g_strdupv(command);
    hook->timeout_ns = timeout_ns;
}

void hook_flush(struct hook *hook, struct completion idle) {
    hook->idle = idle;
    start_next(hook);
}

uint64_t hook_failures(const struct hook *hook) {
    return hook->failures;
}
