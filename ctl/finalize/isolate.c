#include "finalize/isolate.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/quantity.h"
#include "snapshot/mapped.h"

#define POLL_MS 100

/* Follows the result, or the error's message, so that its presence shows them to be whole. */
struct trailer {
    uint64_t size;
    int32_t code;
    uint32_t failed;
};

static int pulse_fd = -1;

void isolated_count_thousand(void) {
    write_whole(pulse_fd, "", 1);
}

G_GNUC_NORETURN static void be_child(isolated_job job, const void *argument, int output) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* A crash on a bad file is expected, and a dump would hold stack bytes. */
    prctl(PR_SET_DUMPABLE, 0);

    GError *error = NULL;
    GBytes *result = job(argument, &error);
    struct trailer trailer = {.code = result ? 0 : error->code, .failed = !result};
    const void *bytes = result ? g_bytes_get_data(result, NULL) : error->message;
    trailer.size = result ? g_bytes_get_size(result) : strlen(error->message);
    bool written =
        write_whole(output, bytes, trailer.size) && write_whole(output, &trailer, sizeof trailer);
    _exit(written ? 0 : errno);
}

/* The pipe closes when the child ends. False if the time ran out first. */
static bool await_end(int pulse, uint64_t timeout_ns, struct progress *progress) {
    size_t files = 0;
    for (uint64_t alive_ns = monotonic_ns(); monotonic_ns() - alive_ns < timeout_ns;) {
        struct pollfd readable = {.fd = pulse, .events = POLLIN};
        char beats[64];
        ssize_t count = poll(&readable, 1, POLL_MS) > 0 ? read(pulse, beats, sizeof beats) : -1;
        if (count == 0)
            return true;
        if (count > 0) {
            files += (size_t)count * 1000;
            alive_ns = monotonic_ns();
        }
        if (progress)
            progress_show(progress, files);
    }
    return false;
}

static GBytes *take_result(int output, int status, GError **error) {
    g_autoptr(GBytes) written = file_map(output);
    int failure = written ? WEXITSTATUS(status) : errno;
    size_t size = 0;
    const char *bytes = written ? g_bytes_get_data(written, &size) : NULL;
    struct trailer trailer = {0};
    if (size >= sizeof trailer)
        memcpy(&trailer, bytes + size - sizeof trailer, sizeof trailer);

    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        error_set(error, EINTR, "its reader was killed, perhaps for lack of memory");
    else if (WIFSIGNALED(status))
        error_set(error, 0, "its reader crashed (%s)", strsignal(WTERMSIG(status)));
    else if (trailer.size + sizeof trailer != size)
        error_set(error, failure ? failure : EIO, "its reader gave no result");
    else if (trailer.failed)
        g_set_error(error, g_quark_from_static_string("spiked"), trailer.code, "%.*s",
                    (int)trailer.size, bytes);
    else
        return g_bytes_new_from_bytes(written, 0, trailer.size);
    return NULL;
}

GBytes *run_isolated(isolated_job job, const void *argument, uint64_t timeout_ns,
                     struct progress *progress, GError **error) {
    int pulse[2] = {-1, -1};
    AUTO_FD output = memfd_create("result", MFD_CLOEXEC);
    pid_t child = output >= 0 && pipe2(pulse, O_CLOEXEC) == 0 ? fork() : -1;
    int failure = errno;
    if (child == 0) {
        pulse_fd = pulse[1];
        be_child(job, argument, output);
    }
    fd_close(&pulse[1]);
    AUTO_FD listening = pulse[0];
    if (child < 0) {
        error_set(error, failure, "cannot start its reader");
        return NULL;
    }

    int status = 0;
    if (await_end(listening, timeout_ns, progress)) {
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
        return take_result(output, status, error);
    }
    /* One that hangs in the kernel may not even die, so it is not waited for. */
    kill(child, SIGKILL);
    g_set_error(error, g_quark_from_static_string("spiked"), ETIME,
                "reading it took over %s; try `spikectl finalize` with a longer --module-timeout",
                format_duration(timeout_ns).text);
    return NULL;
}
