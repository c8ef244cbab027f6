#include "explain/clues.h"

#include <seccomp.h>
#include <stdlib.h>
#include <string.h>

#define SYSCALLS_MAX 1024
#define HINTS_OF_PEERS (HINT_PIPE | HINT_SOCKET | HINT_POLL | HINT_OTHER_PEER)

struct clues {
    const struct snapshot *snapshot;
    unsigned *symbol_hints;
    uint32_t architecture; /* libseccomp's token; 0 if it does not know the snapshot's */
    char *syscalls[SYSCALLS_MAX];
};

struct clues *clues_new(const struct snapshot *snapshot) {
    const GArray *symbols = snapshot->info->kernel_symbols;
    struct clues *clues = g_new0(struct clues, 1);
    clues->snapshot = snapshot;
    clues->architecture = seccomp_arch_resolve_name(snapshot->info->architecture);
    clues->symbol_hints = g_new(unsigned, symbols->len);
    for (guint i = 0; i < symbols->len; i++)
        clues->symbol_hints[i] =
            kernel_name_hints(g_array_index(symbols, struct kernel_symbol, i).name);
    return clues;
}

void clues_free(struct clues *clues) {
    if (!clues)
        return;
    for (size_t i = 0; i < SYSCALLS_MAX; i++)
        g_free(clues->syscalls[i]);
    g_free(clues->symbol_hints);
    g_free(clues);
}

const char *clues_syscall(struct clues *clues, const struct record *record) {
    int32_t number = record->type == RECORD_WAIT ? ((const struct record_wait *)record)->syscall
                                                 : ((const struct record_sample *)record)->syscall;
    if (number < 0 || number >= SYSCALLS_MAX)
        return NULL;
    if (!clues->syscalls[number]) {
        char *name = clues->architecture
                         ? seccomp_syscall_resolve_num_arch(clues->architecture, number)
                         : NULL;
        clues->syscalls[number] = name ? g_strdup(name) : g_strdup_printf("system call %d", number);
        free(name);
    }
    return clues->syscalls[number];
}

static size_t frame_count(const struct record *record) {
    return record_stacks(record)->kernel_frames;
}

static unsigned hints_at(const struct clues *clues, const struct record *record, size_t index) {
    uint64_t symbol = record_kernel_frames(record)[index];
    return symbol < clues->snapshot->info->kernel_symbols->len ? clues->symbol_hints[symbol] : 0;
}

unsigned clues_hints(const struct clues *clues, const struct record *record) {
    unsigned hints = 0;
    for (size_t i = 0; i < frame_count(record); i++) {
        hints |= hints_at(clues, record, i);
        if (hints & (HINT_INTERRUPT | HINT_RETURNING))
            break;
    }
    return hints;
}

const struct kernel_symbol *clues_kernel_place(const struct clues *clues,
                                               const struct record *record, enum cause cause) {
    const struct kernel_symbol *place = NULL;
    for (size_t i = kernel_stack_begin(clues->snapshot, record); i < frame_count(record); i++) {
        unsigned hints = hints_at(clues, record, i);
        if (!(hints & HINT_NAMED) || (hints & (HINT_PLUMBING | HINT_KERNEL_LOCK)))
            continue;
        const struct kernel_symbol *symbol = snapshot_kernel_frame(clues->snapshot, record, i);
        bool in_driver = cause == CAUSE_DEVICE && *symbol->module;
        if (in_driver || (cause == CAUSE_MEMORY && (hints & HINT_RECLAIM)))
            return symbol;
        if (!place)
            place = symbol;
    }
    return place;
}

static bool is_borrowed_by_interrupt(unsigned hints) {
    bool delivers_own_packet = (hints & HINT_OWN_SOFTIRQ) && (hints & HINT_LOOPBACK);
    return (hints & HINT_INTERRUPT) || ((hints & HINT_SOFTIRQ) && !delivers_own_packet);
}

enum cause clues_sample_cause(const struct clues *clues, const struct record_sample *sample) {
    if (!(sample->flags & SAMPLE_IN_KERNEL))
        return CAUSE_COMPUTE;
    unsigned hints = clues_hints(clues, &sample->head);
    if (is_borrowed_by_interrupt(hints))
        return CAUSE_INTERRUPT;
    if (hints & HINT_RECLAIM)
        return CAUSE_MEMORY;
    if (hints & HINT_KERNEL_LOCK)
        return CAUSE_KERNEL_LOCK;
    /* A system call that fills its own pages, such as mmap with MAP_POPULATE, is not a fault. */
    return (hints & HINT_FAULT) && sample->syscall < 0 ? CAUSE_PAGE_FAULT : CAUSE_KERNEL;
}

bool clues_waker_acted(const struct clues *clues, const struct record_wake *wake) {
    unsigned hints = clues_hints(clues, &wake->head);
    return (wake->waker.flags & TASK_IS_KNOWN) && !(wake->waker.flags & TASK_IS_IDLE) &&
           (hints & HINT_NAMED) && !(hints & HINT_TIMER) && !is_borrowed_by_interrupt(hints);
}

static bool is_one_of(const char *word, const char *words) {
    size_t length = word ? strlen(word) : 0;
    for (const char *at = word ? strstr(words, word) : NULL; at; at = strstr(at + 1, word))
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

/* poll() and select() with nothing to watch are a portable way to sleep. */
static bool polls_nothing(const char *syscall, const struct record_wait *wait) {
    return (is_one_of(syscall, "poll ppoll") && (uint32_t)wait->arguments[1] == 0) ||
           (is_one_of(syscall, "select pselect6") && (uint32_t)wait->arguments[0] == 0);
}

static enum cause cause_by_syscall(const char *syscall, const struct record_wait *wait) {
    static const struct {
        const char *names;
        enum cause if_interruptible;
        enum cause if_not;
    } table[] = {
        {"futex futex_wait futex_waitv flock semop semtimedop", CAUSE_LOCK, CAUSE_LOCK},
        {"nanosleep clock_nanosleep", CAUSE_SLEEP, CAUSE_SLEEP},
        {"wait4 waitid vfork", CAUSE_CHILD, CAUSE_CHILD},
        {"ioctl", CAUSE_DEVICE, CAUSE_DEVICE},
        {"fsync fdatasync sync syncfs sync_file_range msync fallocate io_getevents io_pgetevents",
         CAUSE_DISK, CAUSE_DISK},
        {"poll ppoll select pselect6 epoll_wait epoll_pwait epoll_pwait2 io_uring_enter accept "
         "accept4 connect recvfrom recvmsg recvmmsg sendto sendmsg sendmmsg msgrcv msgsnd "
         "mq_timedreceive mq_timedsend",
         CAUSE_PEER, CAUSE_PEER},
        {"read write readv writev splice sendfile", CAUSE_PEER, CAUSE_DISK},
        {"pread64 pwrite64 preadv pwritev preadv2 pwritev2 open openat openat2 close stat lstat "
         "fstat newfstatat statx getdents64 rename renameat renameat2 unlink unlinkat mkdir "
         "mkdirat truncate ftruncate copy_file_range readahead io_submit",
         CAUSE_UNKNOWN, CAUSE_DISK},
        {"mmap munmap mprotect mremap brk", CAUSE_UNKNOWN, CAUSE_KERNEL_LOCK},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (is_one_of(syscall, table[i].names))
            return wait->state == WAIT_SLEEPING ? table[i].if_interruptible : table[i].if_not;
    return CAUSE_UNKNOWN;
}

/* For calls whose arguments say more than their names. */
static enum cause cause_by_arguments(const char *syscall, const struct record_wait *wait) {
    enum {
        SET_LOCK_AND_WAIT = 7,
        SET_OPEN_FILE_LOCK_AND_WAIT = 38,
        CLONE_AS_VFORK = 0x4000,
    };
    uint32_t command = (uint32_t)wait->arguments[1];
    if (polls_nothing(syscall, wait))
        return CAUSE_SLEEP;
    if (is_one_of(syscall, "fcntl") &&
        (command == SET_LOCK_AND_WAIT || command == SET_OPEN_FILE_LOCK_AND_WAIT))
        return CAUSE_LOCK;
    if (is_one_of(syscall, "clone") && (wait->arguments[0] & CLONE_AS_VFORK))
        return CAUSE_CHILD;
    return CAUSE_UNKNOWN;
}

static enum cause cause_by_innermost_frame(const struct clues *clues, const struct record *record) {
    for (size_t i = 0; i < frame_count(record); i++) {
        unsigned hints = hints_at(clues, record, i);
        if (hints & (HINT_FUTEX | HINT_FILE_LOCK))
            return CAUSE_LOCK;
        if (hints & HINT_SLEEP)
            return CAUSE_SLEEP;
        if (hints & HINTS_OF_PEERS)
            return CAUSE_PEER;
        if (hints & HINT_FILE_SYSTEM)
            return CAUSE_DISK;
        if (hints & HINT_CHILD)
            return CAUSE_CHILD;
    }
    return CAUSE_UNKNOWN;
}

static bool is_stopped(const struct clues *clues, const struct record_wait *wait, unsigned hints) {
    if (wait->state >= WAIT_STOPPED || (hints & HINT_STOP))
        return true;
    /* The cgroup freezer sleeps interruptibly, in a function that is usually inlined. */
    const struct kernel_symbol *place =
        (hints & HINT_RETURNING) ? clues_kernel_place(clues, &wait->head, CAUSE_STOPPED) : NULL;
    return place && g_str_has_prefix(place->name, "get_signal");
}

static bool waits_in_driver(const struct clues *clues, const struct record_wait *wait,
                            const char *syscall, unsigned hints) {
    if (!is_one_of(syscall, "ioctl") && !(hints & HINT_IOCTL))
        return false;
    if (hints & (HINT_FILE_SYSTEM | HINT_SOCKET))
        return false;
    const struct kernel_symbol *place = clues_kernel_place(clues, &wait->head, CAUSE_DEVICE);
    return !(hints & HINT_KERNEL_LOCK) || (place && *place->module);
}

enum cause clues_wait_cause(struct clues *clues, const struct record_wait *wait) {
    unsigned hints = clues_hints(clues, &wait->head);
    const char *syscall = clues_syscall(clues, &wait->head);
    if (is_stopped(clues, wait, hints))
        return CAUSE_STOPPED;
    if ((hints & HINT_RECLAIM) || (wait->flags & WAIT_MEMSTALL))
        return CAUSE_MEMORY;
    if (!(hints & HINT_FAULT) && waits_in_driver(clues, wait, syscall, hints))
        return CAUSE_DEVICE;
    if (hints & HINT_KERNEL_LOCK)
        return CAUSE_KERNEL_LOCK;
    if (hints & HINT_FAULT)
        return CAUSE_PAGE_FAULT;

    enum cause cause = cause_by_arguments(syscall, wait);
    if (cause == CAUSE_UNKNOWN)
        cause = cause_by_innermost_frame(clues, &wait->head);
    if (cause != CAUSE_UNKNOWN)
        return cause;

    bool has_stack = (hints & HINT_NAMED) && frame_count(&wait->head) > 1;
    if (wait->syscall == NO_SYSCALL && !has_stack)
        return CAUSE_PAGE_FAULT;
    if ((wait->flags & WAIT_IO) && !is_one_of(syscall, "io_uring_enter"))
        return CAUSE_DISK;
    if (is_one_of(syscall, "clone3") && wait->state == WAIT_UNINTERRUPTIBLE)
        return CAUSE_CHILD;
    cause = cause_by_syscall(syscall, wait);
    /* A whole stack would have shown the lock. */
    return cause == CAUSE_KERNEL_LOCK && has_stack ? CAUSE_UNKNOWN : cause;
}

bool clues_is_timed_futex(struct clues *clues, const struct record_wait *wait) {
    const char *syscall = clues_syscall(clues, &wait->head);
    return is_one_of(syscall, "futex futex_waitv restart_syscall") && wait->arguments[3] != 0;
}
