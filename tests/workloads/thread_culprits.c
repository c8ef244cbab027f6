/* Stalls that another thread of the process is to blame for. That thread is named "culprit", or
 * as the second argument says. */
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "planted.h"

#define QUEUE_LENGTH 3

static const char *culprit_name = "culprit";
static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t inner = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local sem_t *ready;
static atomic_bool done;
static pthread_t victim;

struct role {
    const char *name;
    void (*play)(void);
    sem_t ready;
};

static void *play_role(void *argument) {
    struct role *role = argument;
    ready = &role->ready;
    pthread_setname_np(pthread_self(), role->name);
    role->play();
    return NULL;
}

/* Returns once the thread has posted `ready`. */
static void start(const char *name, void (*play)(void)) {
    pthread_t thread;
    struct role role = {.name = name, .play = play};
    sem_init(&role.ready, 0, 0);
    MUST(pthread_create(&thread, NULL, play_role, &role) == 0);
    sem_wait(&role.ready);
}

static void take(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    sem_post(ready);
}

NOINLINE static void wait_for_lock(void) {
    pthread_mutex_lock(&outer);
    pthread_mutex_unlock(&outer);
    KEEP_FRAME();
}

NOINLINE static void compute_under_lock(void) {
    take(&outer);
    spin_ms(STALL_MS);
    pthread_mutex_unlock(&outer);
    KEEP_FRAME();
}

NOINLINE static void sleep_under_lock(void) {
    take(&outer);
    sleep_ms(STALL_MS);
    pthread_mutex_unlock(&outer);
    KEEP_FRAME();
}

NOINLINE static void sleep_under_inner_lock(void) {
    take(&inner);
    sleep_ms(STALL_MS);
    pthread_mutex_unlock(&inner);
    KEEP_FRAME();
}

NOINLINE static void take_both_locks(void) {
    take(&outer);
    pthread_mutex_lock(&inner);
    pthread_mutex_unlock(&inner);
    pthread_mutex_unlock(&outer);
    KEEP_FRAME();
}

static void join_queue(void) {
    sem_post(ready);
    pthread_mutex_lock(&outer);
    spin_ms(2);
    pthread_mutex_unlock(&outer);
}

NOINLINE static void hog_cpu(void) {
    sem_post(ready);
    sleep_ms(5);
    struct sched_param none = {0};
    MUST(pthread_setschedparam(victim, SCHED_IDLE, &none) == 0);
    spin_ms(STALL_MS);
    pthread_setschedparam(victim, SCHED_OTHER, &none);
    done = true;
}

/* Threads that the caller starts from now on share its CPU. */
static void stay_on_this_cpu(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    MUST(sched_setaffinity(0, sizeof one, &one) == 0);
}

static void prepare_preemption(void) {
    victim = pthread_self();
    stay_on_this_cpu();
    start(culprit_name, hog_cpu);
}

NOINLINE static void spin_until_done(void) {
    while (!done)
        continue;
}

static void be_preempted_under_lock(void) {
    prepare_preemption();
    take(&outer);
    spin_until_done();
    pthread_mutex_unlock(&outer);
}

static void spin_innocently(void) {
    sem_post(ready);
    spin_ms(STALL_MS + 50);
}

NOINLINE static void sleep_beside_it(void) {
    sleep_ms(STALL_MS);
    KEEP_FRAME();
}

/* Filling a mapping holds mmap_lock for reading all the while. */
NOINLINE static void fill_mappings(void) {
    const size_t size = 128 << 20;
    sem_post(ready);
    for (uint64_t end_ns = now_ns() + STALL_MS * 1000000ULL; now_ns() < end_ns;) {
        void *region =
            mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        MUST(region != MAP_FAILED && munmap(region, size) == 0);
    }
    done = true;
}

NOINLINE static void map_pages(void) {
    while (!done)
        munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

static void prepare_computing_holder(void) {
    start(culprit_name, compute_under_lock);
}

static void prepare_sleeping_holder(void) {
    start(culprit_name, sleep_under_lock);
}

static void prepare_preempted_holder(void) {
    start("holder", be_preempted_under_lock);
}

static void prepare_hops(void) {
    start(culprit_name, sleep_under_inner_lock);
    start("middle", take_both_locks);
}

static void prepare_convoy(void) {
    prepare_sleeping_holder();
    for (int i = 0; i < QUEUE_LENGTH; i++)
        start("queued", join_queue);
    sleep_ms(10);
}

static void prepare_bystander(void) {
    stay_on_this_cpu();
    start("bystander", spin_innocently);
}

static void prepare_mappings(void) {
    start(culprit_name, fill_mappings);
}

static void prepare_deadlock(void) {
    pthread_mutex_lock(&inner);
    start(culprit_name, take_both_locks);
}

int main(int argc, char **argv) {
    static const struct plant plants[] = {
        {"holder_computes", prepare_computing_holder, wait_for_lock},
        {"holder_sleeps", prepare_sleeping_holder, wait_for_lock},
        {"holder_preempted", prepare_preempted_holder, wait_for_lock},
        {"hops", prepare_hops, wait_for_lock},
        {"convoy", prepare_convoy, wait_for_lock},
        {"deadlock", prepare_deadlock, wait_for_lock},
        {"preempted", prepare_preemption, spin_until_done},
        {"bystander", prepare_bystander, sleep_beside_it},
        {"mmap_lock", prepare_mappings, map_pages},
        {0},
    };

    if (argc > 2)
        culprit_name = argv[2];
    return run_plant(plants, argc, argv);
}
