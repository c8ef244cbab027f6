#include "service/usage.h"

#include <glib.h>
#include <jemalloc/jemalloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "common/clock.h"

/* Builds with a sanitizer have another allocator. */
#pragma weak mallctl

/* Freed pages go back at once, since an idle daemon has no later call and no thread to do it. */
const char *malloc_conf = "narenas:1,background_thread:false,dirty_decay_ms:0,muzzy_decay_ms:0,"
                          "tcache_max:1024,thp:never";

static uint64_t heap_bytes(void) {
    uint64_t epoch = 1;
    size_t allocated = 0;
    size_t size = sizeof allocated;
    if (mallctl && mallctl("epoch", NULL, NULL, &epoch, sizeof epoch) == 0)
        mallctl("stats.allocated", &allocated, &size, NULL, 0);
    return allocated;
}

static uint64_t resident_bytes(void) {
    FILE *smaps = fopen("/proc/self/smaps", "re");
    if (!smaps)
        return 0;
    g_autofree char *line = NULL;
    size_t capacity = 0;
    uint64_t kibibytes = 0;
    bool is_kernel_buffer = false;
    while (getline(&line, &capacity, smaps) > 0) {
        if (!g_ascii_isupper(*line))
            is_kernel_buffer = strstr(line, " anon_inode:") != NULL;
        else if (!is_kernel_buffer && g_str_has_prefix(line, "Rss:"))
            kibibytes += g_ascii_strtoull(line + strlen("Rss:"), NULL, 10);
    }
    (void)fclose(smaps);
    return kibibytes << 10;
}

static uint64_t timeval_ns(struct timeval time) {
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_usec * MICROSECOND_NS;
}

struct usage usage_now(void) {
    struct rusage children = {0};
    getrusage(RUSAGE_CHILDREN, &children);
    return (struct usage){
        .cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID),
        .children_cpu_ns = timeval_ns(children.ru_utime) + timeval_ns(children.ru_stime),
        .resident_bytes = resident_bytes(),
        .heap_bytes = heap_bytes(),
    };
}
