#include "collector/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/control.h"
#include "collector/names.h"
#include "contract/record.h"

/* Clear of the standard streams, which may be closed, and of the numbers that programs assume. */
#define LOWEST_DESCRIPTOR 32
#define OPENER_PATIENCE_NS (10 * MILLISECOND_NS)

static struct writer_life never_started = {.attempted = true, .settled = true};
struct writer_life *writer_life = &never_started;
struct channel *writer_channel;

static uint32_t last_generation;

/* The descriptor is kept only so that a daemon can find the channel. */
static int kept_fd = -1;
static struct stat kept_identity;

/* In a child made by a raw system call, libc still has the parent's id for the first thread. */
static uint32_t opener_libc_tid;
static uint32_t opener_tid;

/* The kernel's id for a thread's CPU clock is its inverted thread id, above three bits of kind. */
static uint32_t libc_tid(void) {
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(uint32_t)clock >> 3;
}

uint32_t writer_tid(void) {
    uint32_t tid = libc_tid();
    return tid == opener_libc_tid ? opener_tid : tid;
}

/* The program may have closed the inherited descriptor, and used its number for something else. */
static void close_parents_descriptor(void) {
    struct stat now;
    if (kept_fd >= 0 && fstat(kept_fd, &now) == 0 && now.st_dev == kept_identity.st_dev &&
        now.st_ino == kept_identity.st_ino)
        close(kept_fd);
    kept_fd = -1;
}

/* Growing a file past the limit would raise SIGXFSZ. */
static bool file_size_limit_allows_channel(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= sizeof(struct channel);
}

/* A child maps over its parent's channel, so no pointer into it ever dangles. */
static bool map_channel(int fd) {
    if (ftruncate(fd, sizeof(struct channel)) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return false;
    void *memory = mmap(writer_channel, sizeof(struct channel), PROT_READ | PROT_WRITE,
                        MAP_SHARED | (writer_channel ? MAP_FIXED : 0), fd, 0);
    writer_channel = memory == MAP_FAILED ? NULL : memory;
    return writer_channel != NULL;
}

static bool create_channel(void) {
    close_parents_descriptor();
    if (!file_size_limit_allows_channel())
        return false;
    int fd = memfd_create(CHANNEL_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return false;
    bool mapped = map_channel(fd);
    if (mapped && fstat(fd, &kept_identity) == 0)
        kept_fd = fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    close(fd);
    return mapped;
}

static void announce_channel(void) {
    char name[TASK_NAME_SIZE] = "";
    if (prctl(PR_GET_NAME, name) == 0)
        prctl(PR_SET_NAME, name);
}

/* Yama lets a daemon that is no ancestor read this process only if the process names it, and a
 * forked child does not inherit that. `spikectl run` says which daemon is its own. */
static void admit_reader(void) {
    const char *reader = secure_getenv(CHANNEL_READER_VARIABLE);
    long pid = reader ? strtol(reader, NULL, 10) : 0;
    if (pid > 0)
        prctl(PR_SET_PTRACER, (unsigned long)pid);
}

static void start_generation(void) {
    struct channel *channel = writer_channel;
    opener_libc_tid = libc_tid();
    opener_tid = (uint32_t)gettid();
    channel->address = (uintptr_t)channel;
    channel->pid = (uint32_t)getpid();
    /* From here on other threads publish their own changes; what came before is copied next. */
    atomic_store(&writer_life->generation, ++last_generation);
    atomic_thread_fence(memory_order_seq_cst);
    names_publish_all();
    control_publish();
    admit_reader();
    atomic_store(&channel->magic, CHANNEL_MAGIC);
    announce_channel();
}

static void attempt(void) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (create_channel())
        start_generation();
    atomic_store(&writer_life->settled, true);
    pthread_setcancelstate(cancel_state, NULL);
}

/* Not for ever: the caller may be a signal handler that interrupted the attempt. */
static void await_attempt(void) {
    uint64_t deadline_ns = monotonic_ns() + OPENER_PATIENCE_NS;
    while (!atomic_load(&writer_life->settled) && monotonic_ns() < deadline_ns)
        sched_yield();
    atomic_store(&writer_life->settled, true);
}

uint32_t writer_open(void) {
    if (atomic_load(&writer_life->settled))
        return writer_generation();
    int saved_errno = errno;
    if (atomic_exchange(&writer_life->attempted, true))
        await_attempt();
    else
        attempt();
    errno = saved_errno;
    return writer_generation();
}

void writer_start(void) {
    size_t size = sizeof(struct writer_life);
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return;
    if (madvise(page, size, MADV_WIPEONFORK) < 0) {
        munmap(page, size);
        return;
    }
    writer_life = page;
    writer_open();
}

void writer_refuse(void) {
    if (writer_generation())
        atomic_fetch_add_explicit(&writer_channel->refused, 1, memory_order_relaxed);
}
