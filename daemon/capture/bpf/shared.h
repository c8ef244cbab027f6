/* What the kernel programs and their loader share, besides plans and records. */
#pragma once

#include <stdint.h>

#define PROCESSES_MAX 8192
#define PLANNED_THREADS_MAX 32768
/* A survey writes one byte to its iterator for about this many bytes of records, so the size of a
 * read() bounds what it adds to the ring buffer. */
#define SURVEY_BYTES_PER_TOKEN 1024

struct thread_key {
    uint32_t pid;
    uint32_t tid;
};

/* One for each CPU. */
struct cpu_account {
    uint64_t ticked_ns;
    uint64_t spent_ns;
};
