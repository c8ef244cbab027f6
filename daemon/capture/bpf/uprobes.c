#include "capture/bpf/uprobes.h"

#include <errno.h>
#include <fcntl.h>

#include "common/error.h"
#include "runtime/worker.h"

struct uprobes {
    struct bpf_program *program;
    struct worker *worker;
    GHashTable *links; /* serial to GPtrArray of struct bpf_link; the worker's alone */
};

struct change {
    struct uprobes *uprobes;
    struct probe_site site; /* with a descriptor of its own */
    int failure;            /* an errno value */
    struct completion done;
};

static void destroy_link(gpointer link) {
    bpf_link__destroy(link);
}

struct uprobes *uprobes_new(struct programs *programs, sd_event *event, GError **error) {
    struct worker *worker = worker_new(event, "uprobes", error);
    if (!worker)
        return NULL;
    struct uprobes *uprobes = g_new(struct uprobes, 1);
    *uprobes = (struct uprobes){
        .program = programs->progs.on_probe,
        .worker = worker,
        .links = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
    };
    return uprobes;
}

void uprobes_free(struct uprobes *uprobes) {
    if (!uprobes)
        return;
    worker_free(uprobes->worker);
    g_hash_table_unref(uprobes->links);
    g_free(uprobes);
}

static void attach(void *job) {
    struct change *change = job;
    const struct probe_site *site = &change->site;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", site->file);
    LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = site->semaphore,
                .bpf_cookie = site->tag.bits);
    struct bpf_link *link = bpf_program__attach_uprobe_opts(
        change->uprobes->program, (pid_t)site->pid, path, site->offset, &options);
    if (!link) {
        change->failure = errno;
        return;
    }

    gpointer serial = GUINT_TO_POINTER(site->tag.serial);
    GPtrArray *links = g_hash_table_lookup(change->uprobes->links, serial);
    if (!links) {
        links = g_ptr_array_new_with_free_func(destroy_link);
        g_hash_table_insert(change->uprobes->links, serial, links);
    }
    g_ptr_array_add(links, link);
}

static void detach(void *job) {
    struct change *change = job;
    g_hash_table_remove(change->uprobes->links, GUINT_TO_POINTER(change->site.tag.serial));
}

static void finish(void *job) {
    struct change *change = job;
    g_autoptr(GError) error = NULL;
    if (change->failure)
        error_set(&error, change->failure, "cannot put a uprobe in process %u", change->site.pid);
    complete(&change->done, NULL, error);
    fd_close(&change->site.file);
    g_free(change);
}

void uprobes_add(struct uprobes *uprobes, const struct probe_site *site, struct completion done) {
    struct change *change = g_new(struct change, 1);
    *change = (struct change){.uprobes = uprobes, .site = *site, .done = done};
    change->site.file = fcntl(site->file, F_DUPFD_CLOEXEC, 0);
    worker_submit(uprobes->worker, attach, finish, change);
}

void uprobes_remove(struct uprobes *uprobes, uint32_t serial) {
    struct change *change = g_new(struct change, 1);
    *change = (struct change){.uprobes = uprobes, .site = {.file = -1, .tag.serial = serial}};
    worker_submit(uprobes->worker, detach, finish, change);
}
