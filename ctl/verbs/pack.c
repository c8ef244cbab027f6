#include <stdlib.h>

#include "common/log.h"
#include "contract/snapshot.h"
#include "finalize/finalize.h"
#include "finalize/packing.h"
#include "snapshot/store.h"
#include "verbs/destination.h"
#include "verbs/verb.h"

static gboolean raw;

static const GOptionEntry own_options[] = {
    {"raw", 0, 0, G_OPTION_ARG_NONE, &raw,
     "Leave finalizing to the other machine; the pack then holds stack memory", NULL},
    {0},
};

/* This machine has the best chance of finding lines, and unwinding leaves the secrets behind. */
static bool prepare(struct snapshot *snapshot, GError **error) {
    if (snapshot_has_part(snapshot, PART_NAMES))
        return true;
    return finalize_snapshot(snapshot, &(struct finalize_options){.keep_only = raw}, error);
}

static int run_pack(const struct invocation *invocation, GError **error) {
    AUTO(snapshot)
    snapshot = store_open_snapshot(invocation->store, invocation->operands[0], error);
    if (!snapshot || !prepare(snapshot, error))
        return EXIT_FAILURE;

    g_autofree char *usual = g_strconcat(snapshot->info->id, ".spike", NULL);
    const char *path = invocation->output ? invocation->output : usual;
    if (!pack_snapshot(snapshot, g_str_equal(path, "-") ? NULL : path, error))
        return EXIT_FAILURE;
    if (!snapshot_has_part(snapshot, PART_UNWOUND))
        log_warning("the pack holds stack memory of the program, which may include secrets");
    destination_announce(invocation, snapshot->info->id, path);
    return EXIT_SUCCESS;
}

static const struct verb pack_verb = {
    .name = "pack",
    .operands = "ID",
    .summary = "Make one file that another machine can read",
    .least_operands = 1,
    .most_operands = 1,
    .takes = TAKES_STORE | TAKES_OUTPUT | TAKES_JSON,
    .options = own_options,
    .run = run_pack,
};
REGISTER_VERB(pack_verb)
