/* What the daemon's process costs. */
#pragma once

#include <stdint.h>

struct usage {
    uint64_t cpu_ns;
    uint64_t children_cpu_ns; /* finalizers and hooks that have ended */
    uint64_t resident_bytes;  /* without the kernel's buffers that it has mapped */
    uint64_t heap_bytes;      /* allocated, by jemalloc's count; 0 in a build without it */
};

struct usage usage_now(void);
