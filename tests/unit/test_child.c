#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "common/files.h"
#include "daemon_rig.h"
#include "runtime/child.h"
#include "runtime/worker.h"

/* Writes its pid, and then waits for a child of its own that does the same. */
#define LINGERING "echo $$ > own; sh -c 'echo $$ > tmp; mv tmp inner; exec sleep 600' & wait"

static struct {
    bool done;
    char text[4096]; /* the output, or the error */
    bool failed;
} outcome;

static void on_done(void *user G_GNUC_UNUSED, GBytes *output, const GError *error) {
    size_t size = 0;
    const char *text = error ? error->message : g_bytes_get_data(output, &size);
    g_snprintf(outcome.text, sizeof outcome.text, "%.*s", error ? INT_MAX : (int)size, text);
    outcome.failed = error != NULL;
    outcome.done = true;
}

static struct child *start(const char *script, struct child_request request) {
    const char *const arguments[] = {"/bin/sh", "-c", script, "sh", NULL};
    request.arguments = request.arguments ? request.arguments : arguments;
    request.timeout_ns = request.timeout_ns ? request.timeout_ns : 60 * SECOND_NS;
    request.folder = rig.path;
    outcome.done = false;
    struct child *child = child_start(rig.event, &request, on_done, NULL, NULL);
    assert_non_null(child);
    return child;
}

static const char *output_of(const char *script, struct child_request request) {
    start(script, request);
    RUN_UNTIL(outcome.done);
    if (outcome.failed)
        fail_msg("%s", outcome.text);
    return outcome.text;
}

static const char *failure_of(const char *script, struct child_request request) {
    start(script, request);
    RUN_UNTIL(outcome.done);
    assert_true(outcome.failed);
    return outcome.text;
}

static bool has_died(const char *pid_file) {
    g_autofree char *pid = file_text_at(rig.folder, pid_file, 64);
    assert_non_null(pid);
    g_autofree char *path = g_strdup_printf("/proc/%s/stat", g_strchomp(pid));
    g_autofree char *status = file_text_at(AT_FDCWD, path, 4096);
    return !status || strstr(status, ") Z ");
}

static void has_no_privileges_and_gives_way(void **state G_GNUC_UNUSED) {
    const char *text = output_of("grep -E '^(Cap|NoNew|SigBlk)' /proc/self/status; "
                                 "test $(nice) -ge 10 && echo nice; echo core $(ulimit -Hc)",
                                 (struct child_request){0});
    assert_mentions(text, "CapPrm:\t0000000000000000");
    assert_mentions(text, "CapEff:\t0000000000000000");
    assert_mentions(text, "CapAmb:\t0000000000000000");
    assert_mentions(text, "NoNewPrivs:\t1");
    assert_mentions(text, "SigBlk:\t0000000000000000");
    assert_mentions(text, "nice\ncore 0");
}

static void gets_its_input_and_only_its_descriptors(void **state G_GNUC_UNUSED) {
    rig_write("module", "code\n");
    AUTO_FD leaked = fcntl(rig.folder, F_DUPFD, 100);
    struct module_file file = {.module = 7, .fd = openat(rig.folder, "module", O_CLOEXEC)};
    g_autoptr(GArray) modules = g_array_new(FALSE, FALSE, sizeof file);
    g_array_append_val(modules, file);
    g_autoptr(GBytes) input = g_bytes_new_static("input\n", 6);
    const char *text = output_of("cat; echo $1 ${2%=*} $X; cat /proc/self/fd/${2#*=}; "
                                 "ls /proc/self/fd | wc -l",
                                 (struct child_request){
                                     .modules = modules,
                                     .input = input,
                                     .variables = (const char *const[]){"X=y", NULL},
                                 });
    /* Three standard ones, the module, and the folder that ls reads. */
    assert_string_equal(text, "input\n--module-fd 7 y\ncode\n5\n");
    assert_true(leaked >= 0);
    assert_int_equal(close(file.fd), 0);
}

static void says_how_it_failed(void **state G_GNUC_UNUSED) {
    struct child_request plain = {0};
    assert_string_equal(failure_of("seq 100000 >&2; echo last >&2; exit 1", plain), "last");
    assert_mentions(failure_of("exit 3", plain), "status 3");
    assert_mentions(failure_of("kill -SEGV $$", plain), "Segmentation fault");
    assert_mentions(failure_of("exec yes", plain), "printed more than 4 MiB");
    plain.arguments = (const char *const[]){"/no/such/program", NULL};
    assert_mentions(failure_of(NULL, plain), "cannot run /no/such/program: No such file");
}

static void output_can_be_discarded(void **state G_GNUC_UNUSED) {
    struct child_request request = {.discard_output = true};
    assert_string_equal(output_of("head -c 5000000 /dev/zero", request), "");
}

#ifndef __SANITIZE_ADDRESS__
static void memory_is_limited(void **state G_GNUC_UNUSED) {
    struct child_request request = {.memory_bytes = 32U << 20};
    assert_mentions(failure_of("dd if=/dev/zero of=/dev/null bs=64M count=1", request), "memory");
}
#endif

static void time_is_limited(void **state G_GNUC_UNUSED) {
    struct child_request request = {.timeout_ns = 100 * MILLISECOND_NS};
    assert_mentions(failure_of("exec sleep 600 >&- 2>&-", request), "time limit of 100 ms");
}

static void cancelling_ends_its_children_too(void **state G_GNUC_UNUSED) {
    struct child *child = start(LINGERING, (struct child_request){0});
    RUN_UNTIL(rig_has("inner"));
    child_cancel(child);
    RUN_UNTIL(has_died("own") && has_died("inner"));
    assert_false(outcome.done);
}

static void dies_with_the_daemon(void **state G_GNUC_UNUSED) {
    pid_t daemon = fork();
    if (daemon == 0) {
        sd_event_new(&rig.event);
        start("echo $$ > tmp; mv tmp own; exec sleep 600", (struct child_request){0});
        pause();
    }
    RUN_UNTIL(rig_has("own"));
    kill(daemon, SIGKILL);
    waitpid(daemon, NULL, 0);
    RUN_UNTIL(has_died("own"));
}

static GString *steps;
static GAsyncQueue *gate;

static void pass_gate(void *job G_GNUC_UNUSED) {
    g_async_queue_pop(gate);
}

static void note(void *job) {
    g_string_append(steps, job);
}

static void a_worker_keeps_order_and_never_blocks_the_loop(void **state G_GNUC_UNUSED) {
    steps = g_string_new(NULL);
    gate = g_async_queue_new();
    struct worker *worker = worker_new(rig.event, "test", NULL);
    worker_submit(worker, pass_gate, note, (char *)"a");
    worker_submit(worker, pass_gate, note, (char *)"b");
    worker_submit(worker, pass_gate, note, (char *)"c");
    assert_int_equal(sd_event_run(rig.event, 0), 0);
    assert_int_equal(worker_backlog(worker), 3);

    g_async_queue_push(gate, gate);
    RUN_UNTIL(worker_backlog(worker) == 2);
    assert_string_equal(steps->str, "a");
    g_async_queue_push(gate, gate);
    g_async_queue_push(gate, gate);
    worker_free(worker);
    assert_string_equal(steps->str, "abc");
}

int main(void) {
    /* The one that forks comes first, while there is no other thread. */
    const struct CMUnitTest tests[] = {
        rig_test(dies_with_the_daemon),
        rig_test(has_no_privileges_and_gives_way),
        rig_test(gets_its_input_and_only_its_descriptors),
        rig_test(says_how_it_failed),
        rig_test(output_can_be_discarded),
#ifndef __SANITIZE_ADDRESS__
        rig_test(memory_is_limited),
#endif
        rig_test(time_is_limited),
        rig_test(cancelling_ends_its_children_too),
        rig_test(a_worker_keeps_order_and_never_blocks_the_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
