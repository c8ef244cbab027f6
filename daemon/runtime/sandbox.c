/* The new process shares our memory until it executes, so that starting it copies no page tables
 * and leaves the ring without copy-on-write faults. Until then it may only make system calls. */
#include "runtime/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/ioprio.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/auto.h"
#include "common/error.h"

/* A tenth of an ordinary task's share. The idle class would never finish on a busy host. */
#define NICENESS 10
#define LOWEST_IO_LEVEL 7
#define EXIT_NOT_STARTED 127

static bool pass_descriptors(const struct sandbox *sandbox) {
    /* Ours are all close-on-exec already; this covers what the daemon itself inherited. */
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(sandbox->standard[fd], fd) < 0)
            return false;
    for (guint i = 0; i < sandbox->descriptors->len; i++)
        if (fcntl(g_array_index(sandbox->descriptors, int, i), F_SETFD, 0) < 0)
            return false;
    return true;
}

static void give_way(void) {
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, MAX(NICENESS, getpriority(PRIO_PROCESS, 0)));
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0,
            IOPRIO_CLASS_BE << IOPRIO_CLASS_SHIFT | LOWEST_IO_LEVEL);
}

static bool limit(int resource, uint64_t most) {
    struct rlimit now;
    if (getrlimit(resource, &now) < 0)
        return false;
    most = MIN(most, now.rlim_cur);
    return setrlimit(resource, &(struct rlimit){most, most}) == 0;
}

static bool limit_memory(uint64_t bytes G_GNUC_UNUSED) {
#ifdef __SANITIZE_ADDRESS__
    return true; /* its shadow memory counts as terabytes of data */
#else
    return bytes == 0 || limit(RLIMIT_DATA, bytes);
#endif
}

/* Not libc's wrappers, which would change every thread of the daemon. */
static bool change_user(uid_t user, gid_t group) {
    return syscall(SYS_setgroups, 0, NULL) == 0 &&
           syscall(SYS_setresgid, group, group, group) == 0 &&
           syscall(SYS_setresuid, user, user, user) == 0;
}

/* With no_new_privs not even root gets its capabilities back by executing. */
static bool drop_privileges(const struct sandbox *sandbox) {
    unsigned long capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL) == 0)
        capability++;
    if (sandbox->user != 0 && geteuid() == 0 && !change_user(sandbox->user, sandbox->group))
        return false;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capset, &header, none) == 0 &&
           prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0;
}

static void reset_signals(void) {
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Returns only if it fails, with errno set. */
static void enter(const struct sandbox *sandbox, pid_t daemon) {
    int program = open(sandbox->arguments[0], O_PATH | O_CLOEXEC);
    if (program < 0 || setpgid(0, 0) < 0 || !pass_descriptors(sandbox) ||
        (sandbox->folder && chdir(sandbox->folder) < 0) || !limit(RLIMIT_CORE, 0) ||
        !limit_memory(sandbox->memory_bytes) || !drop_privileges(sandbox) ||
        prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL) < 0 || getppid() != daemon)
        return;
    reset_signals();
    give_way();
    execve(sandbox->arguments[0], sandbox->arguments, sandbox->environment);
    /* Without capabilities, root cannot reach a build tree in somebody's home folder. */
    if (errno == EACCES)
        fexecve(program, sandbox->arguments, sandbox->environment);
}

static void offer_to_oom_killer(pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/oom_score_adj", pid);
    AUTO_FD fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0 && write(fd, "1000", 4) < 0)
        return; /* it has ended already */
}

pid_t sandbox_start(const struct sandbox *sandbox, GError **error) {
    volatile int failure = 0;
    pid_t daemon = getpid();
    pid_t pid = vfork();
    if (pid == 0) {
        enter(sandbox, daemon);
        failure = errno;
        _exit(EXIT_NOT_STARTED);
    }
    if (pid > 0 && failure == 0) {
        offer_to_oom_killer(pid);
        return pid;
    }
    error_set(error, pid < 0 ? errno : failure, "cannot run %s", sandbox->arguments[0]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    return -1;
}
