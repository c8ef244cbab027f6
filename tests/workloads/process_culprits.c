/* Stalls that another process, named "culprit", is to blame for. */
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "planted.h"

static int ends[2];
static pid_t culprit;

static void fork_culprit(void (*play)(void)) {
    culprit = fork();
    MUST(culprit >= 0);
    if (culprit > 0)
        return;
    pthread_setname_np(pthread_self(), "culprit");
    play();
    _exit(0);
}

NOINLINE static void dawdle(void) {
    sleep_ms(STALL_MS);
    KEEP_FRAME();
}

static void answer_late(void) {
    dawdle();
    MUST(write(ends[1], "!", 1) == 1);
}

NOINLINE static void await_answer(void) {
    char answer = 0;
    MUST(read(ends[0], &answer, 1) == 1);
}

static void prepare_pipe(void) {
    MUST(pipe(ends) == 0);
    fork_culprit(answer_late);
}

static void prepare_unix(void) {
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    fork_culprit(answer_late);
}

static void prepare_tcp(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    MUST(bind(listener, &address, size) == 0 && listen(listener, 1) == 0);
    MUST(getsockname(listener, &address, &size) == 0);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    MUST(connect(ends[0], &address, size) == 0);
    ends[1] = accept(listener, NULL, NULL);
    fork_culprit(answer_late);
}

static void prepare_child(void) {
    fork_culprit(dawdle);
}

NOINLINE static void await_child(void) {
    MUST(waitpid(culprit, NULL, 0) == culprit);
}

static void stop_parent_for_a_while(void) {
    await_answer();
    kill(getppid(), SIGSTOP);
    dawdle();
    kill(getppid(), SIGCONT);
}

static void prepare_stop(void) {
    MUST(pipe(ends) == 0);
    fork_culprit(stop_parent_for_a_while);
}

NOINLINE static void get_stopped(void) {
    MUST(write(ends[1], "!", 1) == 1);
    await_child();
    KEEP_FRAME();
}

/* The holder of a lock waits for the other process. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t taken;

static void *read_under_lock(void *unused) {
    pthread_setname_np(pthread_self(), "holder");
    pthread_mutex_lock(&mutex);
    pthread_barrier_wait(&taken);
    await_answer();
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void prepare_reading_holder(void) {
    pthread_t holder;
    prepare_pipe();
    pthread_barrier_init(&taken, NULL, 2);
    MUST(pthread_create(&holder, NULL, read_under_lock, NULL) == 0);
    pthread_barrier_wait(&taken);
}

NOINLINE static void wait_for_lock(void) {
    pthread_mutex_lock(&mutex);
    KEEP_FRAME();
}

int main(int argc, char **argv) {
    static const struct plant plants[] = {
        {"pipe", prepare_pipe, await_answer},
        {"unix", prepare_unix, await_answer},
        {"tcp", prepare_tcp, await_answer},
        {"child", prepare_child, await_child},
        {"stopped", prepare_stop, get_stopped},
        {"holder_reads", prepare_reading_holder, wait_for_lock},
        {0},
    };
    return run_plant(plants, argc, argv);
}
