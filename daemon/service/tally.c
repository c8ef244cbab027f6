#include "service/tally.h"

#include <string.h>

#include "watch/recorder.h"

/* Watches come and go, so those that were counted longest ago are forgotten. */
#define ROWS_MAX (2 * WATCHES_MAX)
#define HANGS_MAX 256

const char *const tally_causes[] = {
    "compute",   "kernel",  "lock",       "sleep",  "disk",        "peer",
    "child",     "device",  "page-fault", "memory", "kernel-lock", "preempted",
    "throttled", "stopped", "interrupt",  "steal",  "unknown",     NULL,
};

struct row {
    uint64_t counts[G_N_ELEMENTS(tally_causes)];
    char watch[];
};

struct tally {
    GQueue rows;
    GQueue hangs; /* ids */
};

struct tally *tally_new(void) {
    return g_new0(struct tally, 1);
}

void tally_free(struct tally *tally) {
    if (!tally)
        return;
    g_queue_clear_full(&tally->rows, g_free);
    g_queue_clear_full(&tally->hangs, g_free);
    g_free(tally);
}

static struct row *find_row(const struct tally *tally, const char *watch) {
    for (const GList *link = tally->rows.head; link; link = link->next)
        if (strcmp(((struct row *)link->data)->watch, watch) == 0)
            return link->data;
    return NULL;
}

static void remember(GQueue *queue, void *item, guint most) {
    g_queue_push_head(queue, item);
    if (queue->length > most)
        g_free(g_queue_pop_tail(queue));
}

void tally_add(struct tally *tally, const struct stored_spike *spike) {
    if (!spike->verdict || spike->recovered ||
        g_strcmp0(json_get_text(spike->verdict, "trigger"), trigger_kind_name(TRIGGER_DUMP)) == 0 ||
        g_queue_find_custom(&tally->hangs, spike->id, (GCompareFunc)strcmp))
        return;
    if (json_get_bool(spike->verdict, "ongoing"))
        remember(&tally->hangs, g_strdup(spike->id), HANGS_MAX);

    struct row *row = find_row(tally, spike->watch);
    if (!g_queue_remove(&tally->rows, row)) {
        size_t size = strlen(spike->watch) + 1;
        row = g_malloc0(sizeof *row + size);
        memcpy(row->watch, spike->watch, size);
    }
    const char *name = json_get_text(spike->verdict, "cause");
    size_t cause = 0;
    while (tally_causes[cause + 1] && g_strcmp0(tally_causes[cause], name) != 0)
        cause++;
    row->counts[cause]++;
    remember(&tally->rows, row, ROWS_MAX);
}

uint64_t tally_count(const struct tally *tally, const char *watch, size_t cause) {
    const struct row *row = find_row(tally, watch);
    return row ? row->counts[cause] : 0;
}
