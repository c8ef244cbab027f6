/* A perf event and the buffer that the kernel writes its records to. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

/* perf_event_open(2), close-on-exec. The descriptor, or -1 with errno set. */
int perf_open(struct perf_event_attr *attributes, int pid, int cpu);

struct perf_ring;

/* Takes `fd`, even if it fails. `bytes` is a power of two, at least a page. NULL with errno set. */
struct perf_ring *perf_ring_new(int fd, size_t bytes);
void perf_ring_free(struct perf_ring *ring);

int perf_ring_fd(const struct perf_ring *ring);

/* Calls `visit` for each record so far, oldest first. A record is valid only during its call. */
void perf_ring_drain(struct perf_ring *ring,
                     void (*visit)(void *user, const struct perf_event_header *event), void *user);
