#include "capture/perf_ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/auto.h"

struct perf_ring {
    int fd;
    size_t mapped_bytes;
    struct perf_event_mmap_page *control;
};

int perf_open(struct perf_event_attr *attributes, int pid, int cpu) {
    attributes->size = sizeof *attributes;
    return (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_ring *perf_ring_new(int fd, size_t bytes) {
    size_t mapped_bytes = (size_t)getpagesize() + bytes;
    void *memory = mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        int code = errno;
        close(fd);
        errno = code;
        return NULL;
    }
    struct perf_ring *ring = g_new(struct perf_ring, 1);
    *ring = (struct perf_ring){.fd = fd, .mapped_bytes = mapped_bytes, .control = memory};
    return ring;
}

void perf_ring_free(struct perf_ring *ring) {
    if (!ring)
        return;
    munmap(ring->control, ring->mapped_bytes);
    close(ring->fd);
    g_free(ring);
}

int perf_ring_fd(const struct perf_ring *ring) {
    return ring->fd;
}

void perf_ring_drain(struct perf_ring *ring,
                     void (*visit)(void *user, const struct perf_event_header *event), void *user) {
    struct perf_event_mmap_page *control = ring->control;
    const char *data = (const char *)control + control->data_offset;
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = control->data_tail;
    if (tail == head)
        return;

    while (tail < head) {
        size_t offset = tail % control->data_size;
        const struct perf_event_header *event = (const void *)(data + offset);
        size_t unwrapped = control->data_size - offset;
        g_autofree char *joined = NULL;
        if (event->size > unwrapped) {
            joined = g_malloc(event->size);
            memcpy(joined, event, unwrapped);
            memcpy(joined + unwrapped, data, event->size - unwrapped);
        }
        visit(user, joined ? (const void *)joined : event);
        tail += event->size;
    }
    __atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
}
