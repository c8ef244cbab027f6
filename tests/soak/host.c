/* host SECONDS EVEN_PLUGIN ODD_PLUGIN LOADED_PATH
 *
 * Runs 600 frames a second and plants a stall every 8 s, while threads, processes and the plugin
 * come and go. It begins after a line of input. Each frame that it measures as slow is a line of
 * JSON. Then it prints "frames N" and waits for another line. */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <spiked.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define TICKS_PER_SECOND 100
#define FRAMES_PER_TICK 6
#define TICKS_PER_STALL 800
#define TICKS_PER_PLUGIN 300
#define RESIDENT_THREADS 200
#define SLOW_NS 50000000U

static void (*plugin_render)(const char *stall);
static unsigned generation;

static void check(bool succeeded, const char *what) {
    if (!succeeded) {
        perror(what);
        _exit(EXIT_FAILURE);
    }
}

/* Its own clock reads lie outside the markers, so a report can never be longer. */
static void frame(const char *name, void (*render)(const char *), const char *stall) {
    uint64_t cpu_ns = stall ? read_clock(CLOCK_THREAD_CPUTIME_ID) : 0;
    uint64_t begin_ns = now_ns();
    spiked_frame_begin(name);
    render(stall);
    spiked_frame_end(name);
    uint64_t duration_ns = now_ns() - begin_ns;
    if (duration_ns < SLOW_NS)
        return;
    dprintf(STDOUT_FILENO,
            "{\"tid\": %d, \"started_ns\": %" PRIu64 ", \"duration_ns\": %" PRIu64
            ", \"planted\": \"%s\", \"cpu_ns\": %" PRIu64 ", \"generation\": %u}\n",
            gettid(), begin_ns + (read_clock(CLOCK_REALTIME) - now_ns()), duration_ns,
            stall ? stall : "", stall ? read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_ns : 0,
            stall ? generation : 0);
}

static void nap(const char *stall __attribute__((unused))) {
    sleep_ms(2);
}

static void *pass_by(void *argument) {
    frame("soak.thread", nap, NULL);
    return argument;
}

static void *idle(void *argument) {
    for (;;)
        sleep_ms(500);
    return argument;
}

static pthread_t start_thread(void *(*body)(void *)) {
    pthread_t thread;
    errno = pthread_create(&thread, NULL, body, NULL);
    check(errno == 0, "pthread_create");
    return thread;
}

static void run_child(bool replaces_itself) {
    pid_t child = fork();
    check(child >= 0, "fork");
    if (child == 0) {
        frame("soak.child", nap, NULL);
        if (replaces_itself)
            execl("/bin/true", "true", NULL);
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    check(waitpid(child, &status, 0) == child && status == 0, "a child failed");
}

static void *churn(void *argument) {
    for (unsigned turn = 0;; turn++) {
        sleep_ms(50);
        pthread_join(start_thread(pass_by), NULL);
        if (turn % 5 == 0)
            run_child(turn % 2);
    }
    return argument;
}

/* As an upgrade does it: a new file under the old name. */
static void reload_plugin(const char *source, const char *path) {
    static void *plugin;
    if (plugin)
        dlclose(plugin);
    unlink(path);
    int from = open(source, O_RDONLY | O_CLOEXEC);
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    check(from >= 0 && to >= 0 && sendfile(to, from, NULL, 1 << 30) > 0, path);
    close(from);
    close(to);
    plugin = dlopen(path, RTLD_NOW);
    plugin_render = plugin ? dlsym(plugin, "plugin_render") : NULL;
    check(plugin_render, "dlopen");
}

static const char *stall_at(uint64_t tick) {
    static const char *const kinds[] = {"sleep", "lock", "compute", "sleep", "lock"};
    return tick % TICKS_PER_STALL == TICKS_PER_STALL - 1 ? kinds[tick / TICKS_PER_STALL % 5] : NULL;
}

int main(int argc, char **argv) {
    check(argc == 5, "four arguments are needed");
    for (unsigned i = 0; i < RESIDENT_THREADS; i++)
        start_thread(idle);
    say("ready");
    await_line();
    start_thread(churn);

    uint64_t ticks = (uint64_t)number_argument(argc, argv, 1, 0) * TICKS_PER_SECOND;
    uint64_t begin_ns = now_ns();
    uint64_t frames = 0;
    for (uint64_t tick = 0; tick < ticks; tick++) {
        if (tick % TICKS_PER_PLUGIN == 0)
            reload_plugin(argv[2 + ++generation % 2], argv[4]);
        for (unsigned i = 0; i < FRAMES_PER_TICK; i++, frames++)
            frame("soak.frame", plugin_render, i == 0 ? stall_at(tick) : NULL);
        sleep_until_ns(begin_ns + (tick + 1) * (1000000000U / TICKS_PER_SECOND));
    }
    dprintf(STDOUT_FILENO, "frames %" PRIu64 "\n", frames);
    await_line();
    _exit(EXIT_SUCCESS);
}
