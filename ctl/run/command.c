#include "run/command.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/error.h"
#include "common/installation.h"
#include "common/log.h"
#include "contract/channel.h"

/* Intel's static part frees memory that the program still uses if the collector fails to load.
 * The trial is in a child, so that nothing of the collector stays in this process. */
static bool collector_loads(const char *path) {
    pid_t pid = fork();
    if (pid == 0) {
        if (dlopen(path, RTLD_NOW))
            _exit(EXIT_SUCCESS);
        log_warning("%s", dlerror());
        _exit(EXIT_FAILURE);
    }
    int status = 0;
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static char **environment_with_collector(void) {
    char **environment = g_get_environ();
    g_autoptr(GError) error = NULL;
    g_autofree char *collector = installed_path(INSTALLED_COLLECTOR, &error);
    if (!collector || !collector_loads(collector)) {
        log_warning("ITT markers will not be seen: %s",
                    error ? error->message : "the collector does not load; reinstall spiked");
        return environment;
    }
    environment = g_environ_setenv(environment, "INTEL_LIBITTNOTIFY64", collector, TRUE);
    environment = g_environ_setenv(environment, "INTEL_JIT_PROFILER64", collector, TRUE);
    /* By default libomp submits a frame only once it is over, too late to look closer. */
    return g_environ_setenv(environment, "KMP_FORKJOIN_FRAMES_MODE", "0", FALSE);
}

G_GNUC_NORETURN static void execute_when_released(int gate, char **arguments, char **environment,
                                                  const sigset_t *signal_mask) {
    pid_t reader = 0;
    if (read(gate, &reader, sizeof reader) != sizeof reader)
        _exit(EXIT_FAILURE);
    /* Fails where there is no Yama, and is not needed there. */
    prctl(PR_SET_PTRACER, (unsigned long)reader);
    /* Children do not inherit that, so the collector repeats it in each. */
    g_autofree char *reader_text = g_strdup_printf("%d", reader);
    environment = g_environ_setenv(environment, CHANNEL_READER_VARIABLE, reader_text, TRUE);
    sigprocmask(SIG_SETMASK, signal_mask, NULL);
    execvpe(arguments[0], arguments, environment);

    int code = errno;
    send(gate, &code, sizeof code, MSG_NOSIGNAL);
    _exit(EXIT_NOT_EXECUTABLE);
}

struct command *command_fork(char **arguments, const sigset_t *signal_mask, GError **error) {
    g_auto(GStrv) environment = environment_with_collector();
    int ends[2] = {-1, -1};
    int paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
    AUTO_FD ours = ends[0];
    AUTO_FD theirs = ends[1];
    pid_t pid = paired == 0 ? fork() : -1;
    if (pid < 0) {
        error_set(error, errno, "cannot start %s", arguments[0]);
        return NULL;
    }
    if (pid == 0) {
        close(ours);
        execute_when_released(theirs, arguments, environment, signal_mask);
    }

    struct command *command = g_new(struct command, 1);
    *command = (struct command){.pid = pid, .gate = fd_steal(&ours), .name = arguments[0]};
    return command;
}

bool command_release(struct command *command, pid_t reader, GError **error) {
    AUTO_FD gate = fd_steal(&command->gate);
    send(gate, &reader, sizeof reader, MSG_NOSIGNAL);
    /* A successful exec closes the other end. */
    int code = 0;
    if (read(gate, &code, sizeof code) != sizeof code)
        return true;
    waitpid(command->pid, NULL, 0);
    return fail_errno(error, code, "cannot run %s", command->name);
}

bool command_reap(struct command *command, int *ret_status) {
    int status = 0;
    if (waitpid(command->pid, &status, WNOHANG) != command->pid)
        return false;
    *ret_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return true;
}

void command_free(struct command *command) {
    if (command->gate >= 0) {
        kill(command->pid, SIGKILL);
        waitpid(command->pid, NULL, 0);
    }
    fd_close(&command->gate);
    g_free(command);
}
