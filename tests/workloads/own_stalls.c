/* Stalls that no other thread is to blame for. */
#include <fcntl.h>
#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include "planted.h"

#define PAGE 4096
#define REGION (16 << 20)

#define FOR_THE_STALL for (uint64_t end_ns = now_ns() + STALL_MS * 1000000ULL; now_ns() < end_ns;)

static char buffer[1 << 20];

NOINLINE static void stall_compute(void) {
    spin_ms(STALL_MS); /* the guilty line */
    KEEP_FRAME();
}

NOINLINE static void stall_kernel(void) {
    FOR_THE_STALL {
        MUST(getrandom(buffer, sizeof buffer, 0) > 0);
    }
}

NOINLINE static void stall_page_fault(void) {
    volatile char *region =
        mmap(NULL, REGION, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(region != MAP_FAILED);
    FOR_THE_STALL {
        for (size_t i = 0; i < REGION; i += PAGE)
            region[i] = 1;
        madvise((void *)region, REGION, MADV_DONTNEED);
    }
}

NOINLINE static void stall_sleep(void) {
    sleep_ms(STALL_MS);
    KEEP_FRAME();
}

NOINLINE static void stall_naps(void) {
    for (int i = 0; i < STALL_MS / 5; i++)
        sleep_ms(5);
    KEEP_FRAME();
}

NOINLINE static void stall_timeout(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    uint64_t end_ns = now_ns() + STALL_MS * 1000000ULL;
    struct timespec end = {(time_t)(end_ns / 1000000000), (long)(end_ns % 1000000000)};
    pthread_mutex_lock(&mutex);
    while (pthread_cond_clockwait(&never, &mutex, CLOCK_MONOTONIC, &end) == 0)
        continue;
    pthread_mutex_unlock(&mutex);
}

/* In the current folder, which must be on a disk. */
NOINLINE static void stall_disk(void) {
    int fd = open(".", O_TMPFILE | O_WRONLY | O_DIRECT, 0600);
    void *block = mmap(NULL, REGION, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    MUST(fd >= 0 && block != MAP_FAILED);
    FOR_THE_STALL {
        MUST(pwrite(fd, block, REGION, 0) == REGION && fdatasync(fd) == 0);
    }
}

NOINLINE static void stall_rcu(void) {
    FOR_THE_STALL {
        MUST(syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) == 0);
    }
}

int main(int argc, char **argv) {
    static const struct plant plants[] = {
        {"compute", NULL, stall_compute},
        {"kernel", NULL, stall_kernel},
        {"page_fault", NULL, stall_page_fault},
        {"sleep", NULL, stall_sleep},
        {"naps", NULL, stall_naps},
        {"timeout", NULL, stall_timeout},
        {"disk", NULL, stall_disk},
        {"rcu", NULL, stall_rcu},
        {0},
    };
    if (argc > 2)
        pthread_setname_np(pthread_self(), argv[2]);
    return run_plant(plants, argc, argv);
}
