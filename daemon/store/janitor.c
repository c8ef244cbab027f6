#include "store/janitor.h"

#include <fcntl.h>
#include <string.h>

#include "runtime/timer.h"
#include "runtime/worker.h"
#include "store/disk.h"
#include "store/retention.h"

/* A sweep of 10,000 snapshots takes tens of milliseconds, so a burst of spikes shares one. */
#define REST_PER_WORK 50
#define REST_MAX_NS (5 * SECOND_NS)

/* The thread's, while a sweep runs. */
struct round {
    struct inventory *inventory;
    struct store_limits limits;
    uint64_t next_expiry_ns;
    uint64_t cpu_ns;
};

struct janitor {
    sd_event *event;
    char *path;
    struct worker *worker;
    struct round round;
    struct store_limits limits;
    bool wanted_again;
    uint64_t rested_ns;
    sd_event_source *timer;
    janitor_found found; /* NULL after the first sweep */
    void *user;
    uint64_t stored;
    uint64_t bytes;
};

static void sweep(void *job) {
    struct janitor *janitor = job;
    struct round *round = &janitor->round;
    uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    AUTO_FD store = open(janitor->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    disk_remove_leftovers(store);
    struct moment now = {.wall_ns = (int64_t)clock_ns(CLOCK_REALTIME),
                         .steady_ns = (int64_t)clock_ns(CLOCK_BOOTTIME)};
    round->next_expiry_ns = retention_sweep(round->inventory, store, &round->limits, now);
    round->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
}

static void report_unfinalized(struct janitor *janitor) {
    GHashTable *snapshots = janitor->round.inventory->snapshots;
    g_autoptr(GList) ids = g_list_sort(g_hash_table_get_keys(snapshots), (GCompareFunc)strcmp);
    for (const GList *id = ids; id; id = id->next) {
        const struct kept_snapshot *snapshot = g_hash_table_lookup(snapshots, id->data);
        if (!snapshot->finalized && !snapshot->deferred)
            janitor->found(janitor->user, snapshot->id);
    }
    janitor->found = NULL;
}

static int on_timer(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED, void *data) {
    struct janitor *janitor = data;
    janitor_sweep(janitor, &janitor->limits);
    return 0;
}

static void on_swept(void *job) {
    struct janitor *janitor = job;
    janitor->stored = g_hash_table_size(janitor->round.inventory->snapshots);
    janitor->bytes = janitor->round.inventory->bytes;
    janitor->rested_ns = monotonic_ns() + MIN(REST_PER_WORK * janitor->round.cpu_ns, REST_MAX_NS);
    if (janitor->found)
        report_unfinalized(janitor);

    janitor->timer = sd_event_source_disable_unref(janitor->timer);
    if (janitor->wanted_again)
        janitor_sweep(janitor, &janitor->limits);
    else if (janitor->round.next_expiry_ns)
        timer_restart(janitor->event, &janitor->timer, janitor->round.next_expiry_ns, on_timer,
                      janitor);
}

void janitor_sweep(struct janitor *janitor, const struct store_limits *limits) {
    janitor->limits = *limits;
    janitor->wanted_again = worker_backlog(janitor->worker) > 0;
    if (janitor->wanted_again)
        return;
    uint64_t rest_ns = minus_or_zero(janitor->rested_ns, monotonic_ns());
    if (rest_ns && timer_restart(janitor->event, &janitor->timer, rest_ns, on_timer, janitor) >= 0)
        return;
    janitor->round.limits = *limits;
    worker_submit(janitor->worker, sweep, on_swept, janitor);
}

struct janitor *janitor_new(sd_event *event, const struct store_setup *setup, janitor_found found,
                            void *user, GError **error) {
    struct worker *worker = worker_new(event, "janitor", error);
    if (!worker)
        return NULL;
    struct janitor *janitor = g_new(struct janitor, 1);
    *janitor = (struct janitor){.event = event,
                                .path = g_strdup(setup->path),
                                .worker = worker,
                                .round.inventory = inventory_new(),
                                .found = found,
                                .user = user};
    janitor_sweep(janitor, &setup->limits);
    return janitor;
}

void janitor_free(struct janitor *janitor) {
    if (!janitor)
        return;
    janitor->found = NULL;
    bool drained = worker_drain(janitor->worker);
    sd_event_source_disable_unref(janitor->timer);
    if (!drained)
        return; /* its thread still uses it */
    worker_free(janitor->worker);
    inventory_free(janitor->round.inventory);
    g_free(janitor->path);
    g_free(janitor);
}

void janitor_report(const struct janitor *janitor, struct store_status *status) {
    status->stored = janitor->stored;
    status->bytes = janitor->bytes;
}
