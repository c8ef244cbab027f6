/* Threads called render and audio each run one frame for each line of input, "MS", and one called
 * noise computes throughout. In render's frames, the thread holder has the lock. */
#include <semaphore.h>
#include <spiked.h>
#include <string.h>

#include "held_lock.h"

struct member {
    const char *name;
    sem_t start;
};

static unsigned frame_ms;
static sem_t finished;

NOINLINE static void *run_member(void *argument) {
    struct member *member = argument;
    pthread_setname_np(pthread_self(), member->name);
    for (;;) {
        sem_post(&finished);
        sem_wait(&member->start);
        spiked_frame_begin(member->name);
        if (strcmp(member->name, "render") == 0)
            contend_ms(frame_ms);
        else
            sleep_ms(frame_ms);
        spiked_frame_end(member->name);
    }
}

NOINLINE static void *make_noise(void *unused) {
    pthread_setname_np(pthread_self(), "noise");
    for (;;) {
        spin_ms(10);
        sleep_ms(10);
    }
    return unused;
}

int main(void) {
    static struct member members[] = {{.name = "render"}, {.name = "audio"}};
    pthread_t thread;
    sem_init(&finished, 0, 0);
    pthread_create(&thread, NULL, make_noise, NULL);
    for (int i = 0; i < 2; i++) {
        sem_init(&members[i].start, 0, 0);
        pthread_create(&thread, NULL, run_member, &members[i]);
        sem_wait(&finished);
    }
    say("ready");
    for (char line[32]; fgets(line, sizeof line, stdin); say("done")) {
        frame_ms = (unsigned)strtoul(line, NULL, 10);
        for (int i = 0; i < 2; i++) {
            sem_post(&members[i].start);
            sem_wait(&finished);
        }
    }
    return 0;
}
