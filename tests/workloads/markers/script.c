/* Runs each argument, then each line of input, as a script, and says "done PID" after each batch.
 *
 * A script is commands with ';' between them. It may start with "@N", to run on helper thread N,
 * "plugin", to call the markers of the loaded plugin, "repeat N", to run N times with the count in
 * place of '%', "churn N", to run on N threads one after another, or "sealed", to run on a new
 * thread whose first system call kills the process. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "markers/own_channel.h"
#include "markers/script.h"

#define SCRIPT_SIZE 1024
#define HELPERS 4200
#define UNTOUCHED_ERRNO EOWNERDEAD

#pragma weak call_marker

static void run_script(const char *script);

static void require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "failed: %s\n", what);
    _exit(1);
}

static struct helper {
    pthread_t thread;
    sem_t asked;
    sem_t answered;
    const char *script;
} helpers[HELPERS];

static void *serve(void *argument) {
    struct helper *helper = argument;
    while (sem_wait(&helper->asked) == 0 && strcmp(helper->script, "exit") != 0) {
        run_script(helper->script);
        sem_post(&helper->answered);
    }
    return NULL;
}

static void run_on(struct helper *helper, const char *script) {
    if (!helper->thread) {
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 256 << 10);
        sem_init(&helper->asked, 0, 0);
        sem_init(&helper->answered, 0, 0);
        require(pthread_create(&helper->thread, &small, serve, helper) == 0, "pthread_create");
    }
    helper->script = script;
    sem_post(&helper->asked);
    if (strcmp(script, "exit") == 0) {
        pthread_join(helper->thread, NULL);
        helper->thread = 0;
    } else {
        sem_wait(&helper->answered);
    }
}

static void *plugin;
static bool (*markers)(struct command) = call_marker;

/* The parent stays, so that its channel can be read too. */
static void go_on_in_child(long pid) {
    require(pid >= 0, "fork");
    if (pid == 0) {
        memset(helpers, 0, sizeof helpers);
        return;
    }
    int status;
    waitpid((pid_t)pid, &status, 0);
    _exit(status != 0);
}

/* From now on this thread gets `verdict` for system call `call`, and `otherwise` for the rest. */
static void filter_calls(unsigned call, unsigned verdict, unsigned otherwise) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, otherwise),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0, "seccomp");
}

static _Atomic bool sealed_script_done;

static void *run_sealed(void *script) {
    /* The clock needs a system call on machines whose clock source the vDSO cannot read. */
    filter_calls(SYS_clock_gettime, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    run_script(script);
    sealed_script_done = true;
    for (;;)
        KEEP_FRAME();
}

static void run_without_system_calls(const char *script) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_sealed, (void *)script);
    while (!sealed_script_done)
        sleep_ms(1);
}

static void on_alarm(int signal_number) {
    static unsigned count;
    char name[] = {'s', (char)('a' + count % 26), (char)('a' + count / 26 % 26), 0};
    count += signal_number == SIGALRM;
    static const char *const verbs[] = {"begin", "task", "pause", "resume", "task-end", "end"};
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        markers((struct command){verbs[i], name, ""});
}

static void mark_from_signals(long long interval_us) {
    signal(SIGALRM, on_alarm);
    struct itimerval often = {{0, interval_us}, {0, interval_us}};
    setitimer(ITIMER_REAL, &often, NULL);
}

/* Overwrites the marker memory, past its first `skip` bytes, with seeded noise or with ones. */
static void scribble(unsigned seed, size_t skip) {
    struct channel_range channel = own_channel();
    bool ones = seed == 0;
    for (unsigned char *byte = channel.start + skip; byte < channel.end; byte++)
        *byte = ones ? 0xff : (unsigned char)(rand_r(&seed) >> 8);
}

NOINLINE static void planted_stall(unsigned ms) {
    sleep_ms(ms);
    KEEP_FRAME();
}

static bool act_on_process(struct command command) {
    if (is(command, "sleep"))
        planted_stall((unsigned)number(command.first));
    else if (is(command, "fork"))
        go_on_in_child(fork());
    else if (is(command, "raw-fork"))
        go_on_in_child(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    else if (is(command, "exec"))
        execl(command.first, command.first, (char *)NULL);
    else if (is(command, "close-all"))
        closefrom(3);
    else if (is(command, "open-at"))
        dup2(open(command.second, O_RDWR), (int)number(command.first));
    else if (is(command, "deny-memfd"))
        filter_calls(SYS_memfd_create, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
    else if (is(command, "signals"))
        mark_from_signals(number(command.first));
    else if (is(command, "scribble"))
        scribble((unsigned)number(command.first), (size_t)number(command.second));
    else if (is(command, "load"))
        require((plugin = dlopen(command.first, RTLD_NOW)) != NULL, command.first);
    else if (is(command, "unload"))
        require(dlclose(plugin) == 0 && !dlopen(command.first, RTLD_NOW | RTLD_NOLOAD), "unload");
    else if (is(command, "tid"))
        printf("tid %d\n", gettid());
    else
        return false;
    return true;
}

static void run_command(char *text) {
    text += strspn(text, " ");
    struct command command = {.verb = strsep(&text, " ")};
    command.first = text ? strsep(&text, " ") : "";
    command.second = text ? text : "";
    if (act_on_process(command))
        return;
    errno = UNTOUCHED_ERRNO;
    require(markers(command), command.verb);
    require(errno == UNTOUCHED_ERRNO, "errno was changed");
}

static void repeat(long count, const char *script) {
    for (long i = 0; i < count; i++) {
        char numbered[SCRIPT_SIZE];
        char *to = numbered;
        for (const char *from = script; *from; from++)
            if (*from == '%')
                to += sprintf(to, "%ld", i);
            else
                *to++ = *from;
        *to = '\0';
        run_script(numbered);
    }
}

static bool consume(const char **script, const char *prefix) {
    bool found = strncmp(*script, prefix, strlen(prefix)) == 0;
    *script += found ? strlen(prefix) : 0;
    return found;
}

static void run_script(const char *script) {
    char *rest;
    if (consume(&script, "@")) {
        long index = strtol(script, &rest, 10);
        run_on(&helpers[index], rest + 1);
    } else if (consume(&script, "repeat ")) {
        long count = strtol(script, &rest, 10);
        repeat(count, rest + 1);
    } else if (consume(&script, "churn ")) {
        for (long count = strtol(script, &rest, 10); count > 0; count--) {
            run_on(helpers, rest + 1);
            run_on(helpers, "exit");
        }
    } else if (consume(&script, "sealed ")) {
        run_without_system_calls(script);
    } else if (consume(&script, "plugin ")) {
        markers = (bool (*)(struct command))dlsym(plugin, "call_marker");
        run_script(script);
        markers = call_marker;
    } else {
        char copy[SCRIPT_SIZE];
        snprintf(copy, sizeof copy, "%s", script);
        for (rest = copy; rest;)
            run_command(strsep(&rest, ";"));
    }
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        run_script(argv[i]);
    for (char line[SCRIPT_SIZE];; run_script(line)) {
        printf("done %d\n", getpid());
        fflush(stdout);
        if (!fgets(line, sizeof line, stdin))
            return 0;
        line[strcspn(line, "\n")] = '\0';
    }
}
