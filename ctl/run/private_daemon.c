#include "run/private_daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/files.h"
#include "common/installation.h"

#define START_TIMEOUT_NS (60 * SECOND_NS)
#define STOP_TIMEOUT_NS (10 * SECOND_NS)
#define POLL_INTERVAL_US 2000

static const char *const capture_names[] = {
    [CAPTURE_AUTO] = "auto",
    [CAPTURE_BPF] = "bpf",
    [CAPTURE_PERF] = "perf",
    [CAPTURE_PROC] = "proc",
};

static void detach_from_terminal(gpointer parent) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != *(const pid_t *)parent)
        _exit(1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool spawn(struct private_daemon *daemon, const char *store, enum capture_choice capture,
                  GError **error) {
    g_autofree char *program = installed_path(INSTALLED_DAEMON, error);
    if (!program)
        return false;
    const char *const arguments[] = {
        program,   "--config", "/dev/null", "--socket",  daemon->socket_path,
        "--store", store,      "--quiet",   "--capture", capture_names[capture],
        NULL,
    };
    /* Inside a systemd unit, that socket is for the command. */
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "NOTIFY_SOCKET");
    pid_t parent = getpid();
    return g_spawn_async(NULL, (char **)arguments, environment,
                         G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
                         detach_from_terminal, &parent, &daemon->pid, error);
}

bool private_daemon_has_ended(const struct private_daemon *daemon) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)daemon->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

static bool await_answer(struct private_daemon *daemon, GError **error) {
    uint64_t deadline_ns = monotonic_ns() + START_TIMEOUT_NS;
    while (!private_daemon_has_ended(daemon)) {
        daemon->client = client_connect(daemon->socket_path, NULL);
        if (daemon->client)
            return client_peer(daemon->client) == daemon->pid ||
                   fail(error, "another daemon listens at %s; use `spikectl watch` with it",
                        daemon->socket_path);
        if (monotonic_ns() > deadline_ns)
            return fail(error, "spiked does not answer at %s", daemon->socket_path);
        g_usleep(POLL_INTERVAL_US);
    }
    return fail(error, "spiked could not start");
}

struct private_daemon *private_daemon_start(const char *socket_path, const char *store,
                                            enum capture_choice capture, GError **error) {
    AUTO(private_daemon) daemon = g_new0(struct private_daemon, 1);
    if (!socket_path) {
        daemon->folder = g_dir_make_tmp("spiked-XXXXXX", error);
        if (!daemon->folder)
            return NULL;
    }
    daemon->socket_path =
        socket_path ? g_strdup(socket_path) : g_build_filename(daemon->folder, "control", NULL);
    if (!spawn(daemon, store, capture, error) || !await_answer(daemon, error))
        return NULL;
    return g_steal_pointer(&daemon);
}

static void stop(struct private_daemon *daemon) {
    kill(daemon->pid, SIGTERM);
    uint64_t deadline_ns = monotonic_ns() + STOP_TIMEOUT_NS;
    while (!private_daemon_has_ended(daemon) && monotonic_ns() < deadline_ns)
        g_usleep(POLL_INTERVAL_US);
    kill(daemon->pid, SIGKILL);
    waitpid(daemon->pid, NULL, 0);
}

void private_daemon_free(struct private_daemon *daemon) {
    if (daemon->client)
        client_free(daemon->client);
    if (daemon->pid > 0)
        stop(daemon);
    if (daemon->folder)
        folder_remove_at(AT_FDCWD, daemon->folder);
    g_free(daemon->folder);
    g_free(daemon->socket_path);
    g_free(daemon);
}
