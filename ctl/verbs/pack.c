#include <stdio.h>
#include <stdlib.h>

#include "common/log.h"
#include "contract/snapshot.h"
#include "finalize/finalize.h"
#include "finalize/packing.h"
#include "snapshot/store.h"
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

static void print_path(const struct invocation *invocation, const struct snapshot *snapshot,
                       const char *path) {
    if (invocation->json) {
        g_autoptr(json_object) json = json_object_new_object();
        json_set_text(json, "id", snapshot->info->id);
        json_set_text(json, "path", path);
        puts(json_pretty(json));
    } else if (!invocation->output) {
        puts(path);
    }
}

static int run_pack(const struct invocation *invocation, GError **error) {
    AUTO(snapshot)
    snapshot = store_open_snapshot(invocation->store, invocation->operands[0], error);
    if (!snapshot || !prepare(snapshot, error))
        return EXIT_FAILURE;

    g_autofree char *usual = g_strconcat(snapshot->info->id, ".spike", NULL);
    const char *path = invocation->output ? invocation->output : usual;
    bool to_stdout = g_str_equal(path, "-");
    if (!pack_snapshot(snapshot, to_stdout ? NULL : path, error))
        return EXIT_FAILURE;
    if (!snapshot_has_part(snapshot, PART_UNWOUND))
        log_warning("the pack holds stack memory of the program, which may include secrets");
    if (!to_stdout)
        print_path(invocation, snapshot, path);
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
