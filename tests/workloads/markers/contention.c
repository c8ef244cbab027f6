/* Threads that mark at once, under names that all of them add at once, while one of them forks. */
#include <pthread.h>
#include <spiked.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define THREADS 4
#define FRAMES 2000

static pthread_barrier_t start;

static void fork_and_mark(void) {
    pid_t child = fork();
    if (child == 0) {
        spiked_frame_begin("child");
        spiked_frame_end("child");
        _exit(0);
    }
    int status;
    if (waitpid(child, &status, 0) != child || status != 0)
        abort();
}

static void *mark(void *forks) {
    pthread_barrier_wait(&start);
    for (int i = 0; i < FRAMES; i++) {
        char name[32];
        snprintf(name, sizeof name, "job %d", i / 10);
        spiked_frame_begin(name);
        spiked_frame_end(name);
        if (forks && i % 100 == 0)
            fork_and_mark();
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, mark, i == 0 ? &start : NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    say("done");
    await_line();
}
