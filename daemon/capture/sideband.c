#include "capture/sideband.h"

#include <string.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "common/record.h"

struct sideband {
    GPtrArray *queue; /* struct record */
    uint64_t gaps;
    bool names_threads;
};

struct mmap_event {
    struct perf_event_header header;
    uint32_t pid;
    uint32_t tid;
    uint64_t start;
    uint64_t length;
    uint64_t file_offset;
    uint32_t major;
    uint32_t minor;
    uint64_t inode;
    uint64_t inode_generation;
    uint32_t protection;
    uint32_t flags;
    char path[];
};

struct comm_event {
    struct perf_event_header header;
    uint32_t pid;
    uint32_t tid;
    char name[];
};

struct fork_event {
    struct perf_event_header header;
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t tid;
    uint32_t parent_tid;
};

void sideband_request(struct perf_event_attr *attributes) {
    attributes->sample_type |= PERF_SAMPLE_TIME;
    attributes->sample_id_all = 1;
    attributes->use_clockid = 1;
    attributes->clockid = CLOCK_MONOTONIC;
    attributes->mmap = 1;
    attributes->mmap2 = 1;
    attributes->comm = 1;
    attributes->comm_exec = 1;
    attributes->task = 1;
}

struct sideband *sideband_new(bool names_threads) {
    struct sideband *sideband = g_new0(struct sideband, 1);
    sideband->names_threads = names_threads;
    sideband->queue = g_ptr_array_new_with_free_func(g_free);
    return sideband;
}

void sideband_free(struct sideband *sideband) {
    if (!sideband)
        return;
    g_ptr_array_unref(sideband->queue);
    g_free(sideband);
}

static void *enqueue(struct sideband *sideband, const struct perf_event_header *event,
                     enum record_type type, size_t size, uint32_t pid, uint32_t tid) {
    struct record *record = g_malloc0(padded_size(size));
    *record = (struct record){
        .size = (uint32_t)padded_size(size), .type = (uint16_t)type, .pid = pid, .tid = tid};
    memcpy(&record->time_ns, (const char *)event + event->size - sizeof(uint64_t),
           sizeof(uint64_t));
    g_ptr_array_add(sideband->queue, record);
    return record;
}

static void add_mapping(struct sideband *sideband, const struct mmap_event *event) {
    size_t path_size = strlen(event->path) + 1;
    struct record_mapping *mapping = enqueue(sideband, &event->header, RECORD_MAPPING,
                                             sizeof *mapping + path_size, event->pid, event->tid);
    mapping->start = event->start;
    mapping->end = event->start + event->length;
    mapping->file_offset = event->file_offset;
    mapping->until_ns = UINT64_MAX;
    mapping->device = makedev(event->major, event->minor);
    mapping->inode = event->inode;
    memcpy(mapping->path, event->path, path_size);
}

static void add_name(struct sideband *sideband, const struct comm_event *event) {
    if (event->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        enqueue(sideband, &event->header, RECORD_EXEC, sizeof(struct record), event->pid,
                event->tid);
        return;
    }
    if (!sideband->names_threads && event->pid != event->tid)
        return;
    struct record_rename *rename =
        enqueue(sideband, &event->header, RECORD_RENAME, sizeof *rename, event->pid, event->tid);
    g_strlcpy(rename->name, event->name, sizeof rename->name);
}

static void add_fork(struct sideband *sideband, const struct fork_event *event) {
    if (event->pid != event->tid)
        return;
    struct record_fork *fork =
        enqueue(sideband, &event->header, RECORD_FORK, sizeof *fork, event->pid, event->tid);
    fork->parent_pid = event->parent_pid;
}

void sideband_add(struct sideband *sideband, const struct perf_event_header *event) {
    if (event->type == PERF_RECORD_MMAP2)
        add_mapping(sideband, (const struct mmap_event *)event);
    else if (event->type == PERF_RECORD_COMM)
        add_name(sideband, (const struct comm_event *)event);
    else if (event->type == PERF_RECORD_FORK)
        add_fork(sideband, (const struct fork_event *)event);
    else if (event->type == PERF_RECORD_LOST)
        sideband->gaps++;
}

static int compare_times(gconstpointer a, gconstpointer b) {
    uint64_t first = (*(const struct record *const *)a)->time_ns;
    uint64_t second = (*(const struct record *const *)b)->time_ns;
    return (first > second) - (first < second);
}

void sideband_deliver(struct sideband *sideband, uint64_t until_ns,
                      const struct capture_sink *sink) {
    g_ptr_array_sort(sideband->queue, compare_times);
    guint delivered = 0;
    for (; delivered < sideband->queue->len; delivered++) {
        const struct record *record = sideband->queue->pdata[delivered];
        if (record->time_ns > until_ns)
            break;
        if (record->pid != 0)
            sink->record(sink->user, record);
    }
    g_ptr_array_remove_range(sideband->queue, 0, delivered);
}

uint64_t sideband_gaps(const struct sideband *sideband) {
    return sideband->gaps;
}
