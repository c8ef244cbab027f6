#include <stdlib.h>

#include "render/conclude.h"
#include "report/report.h"
#include "verbs/destination.h"
#include "verbs/verb.h"

static json_object *describe_spike(const struct invocation *invocation, char **ret_id,
                                   GError **error) {
    AUTO(snapshot)
    snapshot = open_concluded_snapshot(invocation->store, invocation->operands[0], error);
    if (!snapshot)
        return NULL;
    *ret_id = g_strdup(snapshot->info->id);
    return report_of_spike(snapshot);
}

static int run_report(const struct invocation *invocation, GError **error) {
    g_autofree char *id = NULL;
    g_autoptr(json_object) report = invocation->operands[0]
                                        ? describe_spike(invocation, &id, error)
                                        : report_of_store(invocation->store, error);
    if (!report)
        return EXIT_FAILURE;

    g_autofree char *usual = g_strconcat(id ? id : "spikes", ".html", NULL);
    const char *path = invocation->output ? invocation->output : usual;
    FILE *out = destination_open(path, error);
    if (!out)
        return EXIT_FAILURE;
    report_write_page(out, report);
    if (!destination_close(out, path, error))
        return EXIT_FAILURE;
    destination_announce(invocation, id, path);
    return EXIT_SUCCESS;
}

static const struct verb report_verb = {
    .name = "report",
    .operands = "[ID]",
    .summary = "Write an HTML page about a spike, or about the store",
    .most_operands = 1,
    .takes = TAKES_STORE | TAKES_OUTPUT | TAKES_JSON,
    .run = run_report,
};
REGISTER_VERB(report_verb)
