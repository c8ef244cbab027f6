/* Each child has a thread that starts, reads, kills and reaps it, since any of these may block. */
#include "runtime/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/auto.h"
#include "common/clock.h"
#include "common/error.h"
#include "common/quantity.h"
#include "contract/child.h"
#include "runtime/sandbox.h"
#include "runtime/thread.h"

#define COMPLAINT_BYTES_MAX 2048
#define READ_BYTES 16384
/* Only reached on kernels without pidfd_open(), when something else holds the child's pipes. */
#define EXIT_CHECK_MS 1000

struct stream {
    int fd;
    GString *text;
};

/* Counted: the event loop and the thread each hold it. The thread owns all but `source`. */
struct child {
    struct sandbox sandbox;
    uint64_t timeout_ns;
    bool discard_output;
    struct stream output;
    struct stream complaints;
    GError *error;
    int cancelled; /* eventfd, for the thread */
    int ended;     /* eventfd, for the event loop */
    sd_event_source *source;
    child_done done;
    void *user;
};

static void close_what_is_passed(struct sandbox *sandbox) {
    for (size_t i = 0; i < G_N_ELEMENTS(sandbox->standard); i++)
        fd_close(&sandbox->standard[i]);
    for (guint i = 0; i < sandbox->descriptors->len; i++)
        fd_close(&g_array_index(sandbox->descriptors, int, i));
}

static void child_clear(void *data) {
    struct child *child = data;
    close_what_is_passed(&child->sandbox);
    g_array_unref(child->sandbox.descriptors);
    g_strfreev(child->sandbox.arguments);
    g_strfreev(child->sandbox.environment);
    g_free(child->sandbox.folder);
    fd_close(&child->output.fd);
    fd_close(&child->complaints.fd);
    fd_close(&child->cancelled);
    fd_close(&child->ended);
    g_string_free(child->output.text, TRUE);
    g_string_free(child->complaints.text, TRUE);
    g_clear_error(&child->error);
}

static bool stream_read(struct stream *stream) {
    char buffer[READ_BYTES];
    ssize_t count = stream->fd < 0 ? 0 : read(stream->fd, buffer, sizeof buffer);
    if (count > 0)
        g_string_append_len(stream->text, buffer, count);
    else if (count == 0)
        fd_close(&stream->fd);
    return count > 0;
}

static bool read_streams(struct child *child) {
    bool more = stream_read(&child->output);
    more |= stream_read(&child->complaints);
    if (child->discard_output)
        g_string_truncate(child->output.text, 0);
    GString *complaints = child->complaints.text;
    g_string_erase(complaints, 0, (gssize)minus_or_zero(complaints->len, COMPLAINT_BYTES_MAX));
    return more;
}

static bool judge_exit(struct child *child, const siginfo_t *exit) {
    if (exit->si_code != CLD_EXITED)
        return fail(&child->error, "it was killed by a signal (%s)", g_strsignal(exit->si_status));
    if (exit->si_status == 0)
        return true;
    const char *text = g_strchomp(child->complaints.text->str);
    const char *last_break = strrchr(text, '\n');
    if (*text)
        return fail(&child->error, "%s", last_break ? last_break + 1 : text);
    return fail(&child->error, "it ended with status %d", exit->si_status);
}

/* Leaves the child unreaped, so that its pid still names its process group. */
static bool follow(struct child *child, pid_t pid) {
    AUTO_FD process = (int)syscall(SYS_pidfd_open, pid, 0);
    uint64_t deadline_ns = monotonic_ns() + child->timeout_ns;
    for (;;) {
        siginfo_t exit = {0};
        if (waitid(P_PID, (id_t)pid, &exit, WEXITED | WNOHANG | WNOWAIT) < 0)
            return fail_errno(&child->error, errno, "cannot wait for it");
        bool more = read_streams(child);
        if (child->output.text->len > CHILD_OUTPUT_BYTES_MAX)
            return fail(&child->error, "it printed more than %s",
                        format_size(CHILD_OUTPUT_BYTES_MAX).text);
        if (exit.si_pid != 0 && !more)
            return judge_exit(child, &exit);
        uint64_t left_ns = minus_or_zero(deadline_ns, monotonic_ns());
        if (left_ns == 0)
            return fail(&child->error, "it was stopped at its time limit of %s",
                        format_duration(child->timeout_ns).text);

        struct pollfd events[] = {{.fd = child->cancelled, .events = POLLIN},
                                  {.fd = process, .events = POLLIN},
                                  {.fd = child->output.fd, .events = POLLIN},
                                  {.fd = child->complaints.fd, .events = POLLIN}};
        bool exit_is_near = exit.si_pid != 0 || (process < 0 && child->output.fd < 0);
        poll(events, G_N_ELEMENTS(events),
             exit_is_near ? 1 : (int)MIN(left_ns / MILLISECOND_NS + 1, EXIT_CHECK_MS));
        if (events[0].revents)
            return false;
    }
}

static void *supervise(void *data) {
    struct child *child = data;
    pid_t pid = sandbox_start(&child->sandbox, &child->error);
    close_what_is_passed(&child->sandbox);
    if (pid > 0) {
        follow(child, pid);
        kill(-pid, SIGKILL);
        kill(pid, SIGKILL);
    }
    /* First the answer: a child that waits for a dead file server does not die at once. */
    eventfd_write(child->ended, 1);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    g_atomic_rc_box_release_full(child, child_clear);
    return NULL;
}

static void child_release(struct child *child) {
    sd_event_source_disable_unref(child->source);
    g_atomic_rc_box_release_full(child, child_clear);
}

static int on_ended(sd_event_source *source G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
                    uint32_t events G_GNUC_UNUSED, void *data) {
    struct child *child = data;
    g_autoptr(GBytes) output = g_bytes_new_static(child->output.text->str, child->output.text->len);
    child->done(child->user, child->error ? NULL : output, child->error);
    child_release(child);
    return 0;
}

static bool open_stream(struct stream *stream, int *ret_child_end) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    stream->fd = ends[0];
    *ret_child_end = ends[1];
    return fcntl(stream->fd, F_SETFL, O_NONBLOCK) == 0;
}

/* A file rather than a pipe, so that it does not matter whether the child reads it. */
static bool open_input(GBytes *input, int *ret) {
    size_t size = 0;
    const void *bytes = input ? g_bytes_get_data(input, &size) : "";
    *ret = memfd_create("input", MFD_CLOEXEC);
    return *ret >= 0 && pwrite(*ret, bytes, size, 0) == (ssize_t)size;
}

static bool set_arguments(struct sandbox *sandbox, const struct child_request *request) {
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_addv(arguments, (const char **)request->arguments);
    for (guint i = 0; request->modules && i < request->modules->len; i++) {
        const struct module_file *file = &g_array_index(request->modules, struct module_file, i);
        int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (fd < 0)
            return false;
        g_array_append_val(sandbox->descriptors, fd);
        g_autofree char *assignment = g_strdup_printf("%u=%d", file->module, fd);
        g_strv_builder_add_many(arguments, "--module-fd", assignment, NULL);
    }
    sandbox->arguments = g_strv_builder_end(arguments);
    return true;
}

static char **environment_with(const char *const *variables) {
    g_autoptr(GStrvBuilder) environment = g_strv_builder_new();
    if (variables)
        g_strv_builder_addv(environment, (const char **)variables);
    for (char **variable = environ; *variable; variable++)
        if (!g_str_has_prefix(*variable, "NOTIFY_SOCKET=") &&
            !g_str_has_prefix(*variable, "WATCHDOG_"))
            g_strv_builder_add(environment, *variable);
    return g_strv_builder_end(environment);
}

static int prepare(struct child *child, sd_event *event, const struct child_request *request) {
    int *standard = child->sandbox.standard;
    child->cancelled = eventfd(0, EFD_CLOEXEC);
    child->ended = eventfd(0, EFD_CLOEXEC);
    if (child->cancelled < 0 || child->ended < 0 ||
        !open_input(request->input, &standard[STDIN_FILENO]) ||
        !open_stream(&child->output, &standard[STDOUT_FILENO]) ||
        !open_stream(&child->complaints, &standard[STDERR_FILENO]) ||
        !set_arguments(&child->sandbox, request))
        return -errno;
    return sd_event_add_io(event, &child->source, child->ended, EPOLLIN, on_ended, child);
}

struct child *child_start(sd_event *event, const struct child_request *request, child_done done,
                          void *user, GError **error) {
    struct child *child = g_atomic_rc_box_new(struct child);
    *child = (struct child){
        .sandbox = {.environment = environment_with(request->variables),
                    .folder = g_strdup(request->folder),
                    .standard = {-1, -1, -1},
                    .descriptors = g_array_new(FALSE, FALSE, sizeof(int)),
                    .memory_bytes = request->memory_bytes,
                    .user = request->user,
                    .group = request->group},
        .timeout_ns = request->timeout_ns,
        .discard_output = request->discard_output,
        .output = {.fd = -1, .text = g_string_new(NULL)},
        .complaints = {.fd = -1, .text = g_string_new(NULL)},
        .done = done,
        .user = user,
    };
    int r = prepare(child, event, request);
    if (r < 0) {
        error_set(error, -r, "cannot run %s", request->arguments[0]);
    } else {
        g_autoptr(GThread) thread =
            thread_start("child", supervise, g_atomic_rc_box_acquire(child), error);
        if (thread)
            return child;
        g_atomic_rc_box_release(child);
    }
    child_release(child);
    return NULL;
}

void child_cancel(struct child *child) {
    if (!child)
        return;
    eventfd_write(child->cancelled, 1);
    child_release(child);
}
