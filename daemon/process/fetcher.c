#include "process/fetcher.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/foreach.h"
#include "process/marker_search.h"
#include "process/opener.h"
#include "runtime/worker.h"

#define HELD_FILES_MAX 4096
#define BACKLOG_MAX 8192
/* Searching may take a tenth of a thread's time for each process. */
#define SEARCH_REST_FACTOR 9
#define COLLECTOR_NAME "libspiked"

struct fetcher {
    struct worker *proc_worker;
    struct worker *file_worker; /* apart, since a network file system can hang */
    struct held_files *files;
    struct held_file *vdso;
    uint64_t mount_namespace;
    void (*fetched)(void *user);
    void *user;
    bool is_closing;
};

/* The worker reads only the process's folder and what is copied here. */
struct job {
    struct fetcher *fetcher;
    struct process *process;
    void (*apply)(struct job *job);
    unsigned programs;
    uint64_t time_ns;
    struct proc_identity identity;
    bool reads_maps;
    struct region *region;
    /* Results. */
    GPtrArray *found;
    int failure;
    int fd;
    struct stat status;
    uint64_t took_ns;
};

struct fetcher *fetcher_new(sd_event *event, void (*fetched)(void *user), void *user,
                            GError **error) {
    struct fetcher *fetcher = g_new0(struct fetcher, 1);
    fetcher->fetched = fetched;
    fetcher->user = user;
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    fetcher->files = held_files_new(MIN(HELD_FILES_MAX, descriptors.rlim_cur / 2));

    struct stat status;
    int vdso = open_vdso(&status);
    fetcher->vdso = vdso < 0 ? NULL : held_files_take(fetcher->files, vdso, &status);
    fetcher->mount_namespace = stat("/proc/self/ns/mnt", &status) == 0 ? status.st_ino : 0;
    fetcher->proc_worker = worker_new(event, "proc", error);
    fetcher->file_worker = fetcher->proc_worker ? worker_new(event, "files", error) : NULL;
    if (!fetcher->file_worker)
        g_clear_pointer(&fetcher, fetcher_free);
    return fetcher;
}

void fetcher_free(struct fetcher *fetcher) {
    if (!fetcher)
        return;
    fetcher->is_closing = true;
    worker_free(fetcher->proc_worker);
    worker_free(fetcher->file_worker);
    held_file_unref(fetcher->vdso);
    held_files_free(fetcher->files);
    g_free(fetcher);
}

uint64_t fetcher_refused_files(const struct fetcher *fetcher) {
    return held_files_refused(fetcher->files);
}

static struct job *job_new(struct fetcher *fetcher, struct process *process,
                           void (*apply)(struct job *job), uint64_t now_ns) {
    struct job *job = g_new(struct job, 1);
    *job = (struct job){
        .fetcher = fetcher,
        .process = process_ref(process),
        .apply = apply,
        .programs = process->programs,
        .time_ns = now_ns,
        .identity = process->identity,
        .fd = -1,
    };
    process->pending_jobs++;
    return job;
}

static void finish(void *pointer) {
    struct job *job = pointer;
    job->process->pending_jobs--;
    if (!job->fetcher->is_closing) {
        job->apply(job);
        job->fetcher->fetched(job->fetcher->user);
    }
    if (job->found)
        g_ptr_array_unref(job->found);
    fd_close(&job->fd);
    region_unref(job->region);
    process_unref(job->process);
    g_free(job);
}

static struct held_file *hold_result(struct job *job) {
    if (job->fd < 0)
        return NULL;
    return held_files_take(job->fetcher->files, fd_steal(&job->fd), &job->status);
}

static void open_region_file(void *pointer) {
    struct job *job = pointer;
    job->fd = open_region(job->process->folder, job->region, &job->status);
}

static void apply_region_file(struct job *job) {
    job->region->file = hold_result(job);
    job->process->mappings.changes++;
}

void fetch_region(struct fetcher *fetcher, struct process *process, struct region *region,
                  uint64_t now_ns) {
    if (region->kind == REGION_VDSO) {
        region->file = held_file_ref(fetcher->vdso);
    } else if (region->kind == REGION_ANONYMOUS) {
        if (!process->perf_map && now_ns > process->perf_map_sought_ns + SECOND_NS)
            fetch_perf_map(fetcher, process, now_ns);
    } else if (worker_backlog(fetcher->file_worker) < BACKLOG_MAX) {
        struct job *job = job_new(fetcher, process, apply_region_file, now_ns);
        job->region = region_ref(region);
        worker_submit(fetcher->file_worker, open_region_file, finish, job);
    }
}

static void keep_executable(void *user, const struct record_mapping *mapping,
                            const char *permissions) {
    struct job *job = user;
    if (!strchr(permissions, 'x') || strcmp(mapping->path, "[vsyscall]") == 0 ||
        job->found->len >= MAPPINGS_MAX)
        return;
    struct record *copy = g_memdup2(mapping, sizeof *mapping + strlen(mapping->path) + 1);
    copy->time_ns = job->time_ns;
    g_ptr_array_add(job->found, copy);
}

static void list_mappings(void *pointer) {
    struct job *job = pointer;
    job->found = g_ptr_array_new_with_free_func(g_free);
    job->failure = proc_read_maps(job->process->folder, keep_executable, job) ? 0 : errno;
}

static void apply_mappings(struct job *job) {
    struct process *process = job->process;
    process->access_failure = job->failure == EACCES || job->failure == EPERM ? job->failure : 0;
    if (job->programs != process->programs || job->found->len == 0)
        return;
    mappings_end_others(&process->mappings, job->found, job->time_ns);
    ARRAY_FOREACH (const struct record_mapping, record, job->found) {
        struct region *region = mappings_confirm(&process->mappings, record);
        if (region)
            fetch_region(job->fetcher, process, region, job->time_ns);
    }
    process->wants_search |= !process->has_listed_mappings;
    process->has_listed_mappings = true;
}

void fetch_mappings(struct fetcher *fetcher, struct process *process, uint64_t now_ns) {
    struct job *job = job_new(fetcher, process, apply_mappings, now_ns);
    worker_submit(fetcher->proc_worker, list_mappings, finish, job);
}

/* The process may have changed its user or its namespaces since it was last looked at. */
static void open_perf_map_file(void *pointer) {
    struct job *job = pointer;
    int folder = job->process->folder;
    struct proc_identity fresh;
    if (proc_read_identity(folder, &fresh) && fresh.mount_namespace)
        job->identity = fresh;
    bool shares_our_mounts = job->identity.mount_namespace == job->fetcher->mount_namespace;
    job->fd = open_perf_map(folder, &job->identity, shares_our_mounts, &job->status);
}

static void apply_perf_map(struct job *job) {
    struct held_file *file = hold_result(job);
    if (!file)
        return;
    held_file_unref(job->process->perf_map);
    job->process->perf_map = file;
}

static bool has_mapping(const struct process *process, bool (*is_it)(const struct region *)) {
    for (guint i = 0; i < process->mappings.list->len; i++)
        if (is_it(mapping_at(&process->mappings, i)->region))
            return true;
    return false;
}

static bool is_generated_code(const struct region *region) {
    return region->kind == REGION_ANONYMOUS || g_str_has_prefix(region->path, "/memfd:");
}

static bool is_collector(const struct region *region) {
    return strstr(region->path, COLLECTOR_NAME) != NULL;
}

void fetch_perf_map(struct fetcher *fetcher, struct process *process, uint64_t now_ns) {
    if (!has_mapping(process, is_generated_code) ||
        worker_backlog(fetcher->file_worker) >= BACKLOG_MAX)
        return;
    process->perf_map_sought_ns = now_ns;
    struct job *job = job_new(fetcher, process, apply_perf_map, now_ns);
    worker_submit(fetcher->file_worker, open_perf_map_file, finish, job);
}

static void search_channels(void *pointer) {
    struct job *job = pointer;
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct proc_identity fresh;
    if (proc_read_identity(job->process->folder, &fresh) && !fresh.is_zombie)
        job->identity = fresh;
    job->found = marker_search(job->process->folder, &job->identity, job->reads_maps);
    job->took_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static bool has_channel(const struct process *process, const struct marker_reader *reader) {
    ARRAY_FOREACH (const struct marker_reader, known, process->channels)
        if (marker_reader_identity(known) == marker_reader_identity(reader))
            return true;
    return false;
}

static void apply_channels(struct job *job) {
    struct process *process = job->process;
    process->is_searching = false;
    process->next_search_ns = job->time_ns + SEARCH_REST_FACTOR * job->took_ns;
    if (job->programs != process->programs)
        return;
    memcpy(job->identity.name, process->identity.name, sizeof job->identity.name);
    if (job->identity.pid_namespace)
        process->identity = job->identity;
    while (job->found->len > 0) {
        AUTO(marker_reader) reader = g_ptr_array_steal_index(job->found, 0);
        if (!has_channel(process, reader) &&
            process->channels->len - process->stale_channels < CHANNELS_PER_PROCESS)
            g_ptr_array_add(process->channels, g_steal_pointer(&reader));
    }
}

void fetch_channels(struct fetcher *fetcher, struct process *process, uint64_t now_ns) {
    if (!process->wants_search || process->is_searching || now_ns < process->next_search_ns)
        return;
    process->wants_search = false;
    process->is_searching = true;
    struct job *job = job_new(fetcher, process, apply_channels, now_ns);
    job->reads_maps = process->channels->len == 0 && has_mapping(process, is_collector);
    worker_submit(fetcher->proc_worker, search_channels, finish, job);
}
