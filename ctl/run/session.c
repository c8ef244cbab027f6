#include "run/session.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/pidfd.h>

#include "client/health.h"
#include "common/clock.h"
#include "common/error.h"
#include "common/log.h"
#include "run/command.h"
#include "run/narrator.h"
#include "run/private_daemon.h"

/* A user who has no markers should not learn that after a night of silence. */
#define HEALTH_CHECK_AFTER_NS (10 * SECOND_NS)
/* One request to stop often arrives twice, by the process and by its group. */
#define SIGNAL_ECHO_NS (500 * MILLISECOND_NS)

static const int passed_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};

struct session {
    sd_event *event;
    struct command *command; /* NULL if there is none */
    int target;              /* a pidfd for --pid, or -1 */
    struct private_daemon *daemon;
    struct narrator *narrator;
    bool daemon_lost;
    uint64_t finishing_since_ns; /* 0 until then */
    int exit_status;
};

static void session_free(struct session *session) {
    g_clear_pointer(&session->command, command_free);
    g_clear_pointer(&session->daemon, private_daemon_free);
    g_clear_pointer(&session->narrator, narrator_free);
    fd_close(&session->target);
    sd_event_unref(session->event);
    g_free(session);
}
DEFINE_AUTO(session)

static void on_spike(void *user, const char *id, const char *verdict) {
    narrate_spike(((struct session *)user)->narrator, id, verdict);
}

static void on_notice(void *user, const char *text) {
    narrate_notice(((struct session *)user)->narrator, text);
}

static void on_flushed(void *user, const char *failure) {
    struct session *session = user;
    if (failure)
        log_warning("the last spikes may be missing: %s", failure);
    g_autoptr(json_object) status = client_status(session->daemon->client, NULL);
    if (status)
        narrate_end(session->narrator, status);
    /* A misspelt symbol shows only now, and must not pass for a run without spikes. */
    if (session->exit_status == EXIT_SUCCESS && health_probe_failed(health_first_watch(status)))
        session->exit_status = EXIT_FAILURE;
    sd_event_exit(session->event, 0);
}

static void finish(struct session *session) {
    if (session->finishing_since_ns)
        return;
    session->finishing_since_ns = monotonic_ns();
    if (session->daemon_lost || !client_flush(session->daemon->client, NULL))
        sd_event_exit(session->event, 0);
}

static int on_child(sd_event_source *source G_GNUC_UNUSED,
                    const struct signalfd_siginfo *info G_GNUC_UNUSED, void *user) {
    struct session *session = user;
    if (!session->daemon_lost && private_daemon_has_ended(session->daemon)) {
        session->daemon_lost = true;
        log_error("spiked has ended, so no more spikes are caught");
        if (!session->command) {
            session->exit_status = EXIT_FAILURE;
            finish(session);
        }
    }
    if (session->command && command_reap(session->command, &session->exit_status))
        finish(session);
    return 0;
}

static int on_signal(sd_event_source *source G_GNUC_UNUSED, const struct signalfd_siginfo *info,
                     void *user) {
    struct session *session = user;
    int number = (int)info->ssi_signo;
    if (session->command && !session->finishing_since_ns) {
        /* The terminal sends its keys to the command as well. */
        bool from_keyboard = info->ssi_code == SI_KERNEL && number != SIGHUP;
        if (!from_keyboard && (pid_t)info->ssi_pid != session->command->pid)
            kill(session->command->pid, number);
    } else if (number == SIGUSR1 || number == SIGUSR2) {
        return 0;
    } else if (!session->finishing_since_ns) {
        finish(session);
    } else if (monotonic_ns() - session->finishing_since_ns > SIGNAL_ECHO_NS) {
        log_warning("not waiting any longer; `spikectl finalize --all` finishes what is stored");
        sd_event_exit(session->event, 0);
    }
    return 0;
}

static int on_target_exit(sd_event_source *source, int fd G_GNUC_UNUSED,
                          uint32_t events G_GNUC_UNUSED, void *user) {
    finish(user);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int on_duration_over(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
                            void *user) {
    finish(user);
    return 0;
}

static int on_health_check(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
                           void *user) {
    struct session *session = user;
    g_autoptr(json_object) status = client_status(session->daemon->client, NULL);
    narrate_health(session->narrator, status);
    return 0;
}

static int add_timer(struct session *session, uint64_t after_ns, sd_event_time_handler_t handler) {
    return sd_event_add_time(session->event, NULL, CLOCK_MONOTONIC,
                             (monotonic_ns() + after_ns) / MICROSECOND_NS, 0, handler, session);
}

static bool add_sources(struct session *session, uint64_t duration_ns, GError **error) {
    int result = sd_event_add_signal(session->event, NULL, SIGCHLD, on_child, session);
    for (size_t i = 0; result >= 0 && i < G_N_ELEMENTS(passed_signals); i++)
        result = sd_event_add_signal(session->event, NULL, passed_signals[i], on_signal, session);
    if (result >= 0 && session->target >= 0)
        result = sd_event_add_io(session->event, NULL, session->target, EPOLLIN, on_target_exit,
                                 session);
    if (result >= 0 && duration_ns && !session->command)
        result = add_timer(session, duration_ns, on_duration_over);
    if (result >= 0)
        result = add_timer(session, HEALTH_CHECK_AFTER_NS, on_health_check);
    return result >= 0 || fail_errno(error, -result, "cannot set up the event loop");
}

/* SIGPIPE too: a reader that leaves must not end the wait for the command. */
static sigset_t block_signals(void) {
    sigset_t blocked;
    sigset_t before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    for (size_t i = 0; i < G_N_ELEMENTS(passed_signals); i++)
        sigaddset(&blocked, passed_signals[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    return before;
}

static bool find_target(struct session *session, const struct session_request *request,
                        GError **error) {
    sigset_t original_mask = block_signals();
    if (request->command) {
        session->command = command_fork(request->command, &original_mask, error);
        return session->command != NULL;
    }
    pid_t pid = (pid_t)request->options->pid;
    if (pid == 0)
        return true;
    session->target = pidfd_open(pid, 0);
    if (session->target < 0 && (errno == ESRCH || errno == EINVAL || errno == ENOENT))
        return fail(error, "there is no process with pid %d", pid);
    return session->target >= 0 || fail_errno(error, errno, "cannot follow pid %d", pid);
}

static bool start_watching(struct session *session, const struct session_request *request,
                           GError **error) {
    int result = sd_event_new(&session->event);
    if (result < 0)
        return fail_errno(error, -result, "cannot set up the event loop");
    session->daemon = private_daemon_start(request->socket_path, request->store,
                                           request->options->capture, error);
    if (!session->daemon)
        return false;

    AUTO(watch_options) options = watch_options_copy(request->options);
    g_autofree char *pid = g_strdup_printf("%d", session->command ? session->command->pid : 0);
    if (session->command && !watch_options_set(options, "pid", pid, error))
        return false;
    struct client_listener listener = {on_spike, on_notice, on_flushed, session};
    return client_subscribe(session->daemon->client, session->event, listener, error) &&
           client_watch(session->daemon->client, SESSION_WATCH, options, error);
}

static bool announce(struct session *session, const struct session_request *request,
                     GError **error) {
    g_autoptr(json_object) status = client_status(session->daemon->client, error);
    if (!status)
        return false;
    g_autofree char *pid = g_strdup_printf("pid %d", (int)request->options->pid);
    const char *selection = request->options->pid ? pid : "the selected processes";
    narrate_start(request->command ? request->command[0] : selection, status);
    if (request->options->start_paused)
        log_info("paused until the program resumes, or `spikectl resume %s --socket %s`",
                 SESSION_WATCH, session->daemon->socket_path);
    return true;
}

int session_run(const struct session_request *request, GError **error) {
    AUTO(session) session = g_new0(struct session, 1);
    session->target = -1;
    session->narrator = narrator_new(request->store, request->json);
    if (!find_target(session, request, error) || !start_watching(session, request, error) ||
        !add_sources(session, request->options->duration_ns, error) ||
        !announce(session, request, error))
        return EXIT_FAILURE;
    if (session->command && !command_release(session->command, session->daemon->pid, error))
        return (*error)->code == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;

    int result = sd_event_loop(session->event);
    if (result < 0)
        error_set(error, -result, "the event loop failed");
    return session->exit_status;
}
