/* The report on a whole store. */
#include <string.h>

#include "common/clock.h"
#include "common/foreach.h"
#include "common/log.h"
#include "render/conclude.h"
#include "report/report.h"
#include "snapshot/summary.h"

/* No further example is included once either is reached, so that the file fits a ticket. */
#define EXAMPLES_MAX 20
#define EXAMPLE_BYTES_MAX (8U << 20)

static bool is_dump(const struct summary *summary) {
    return g_str_equal(summary->trigger, "dump");
}

static size_t add_example(json_object *problem, const struct summary *worst) {
    g_autoptr(GError) error = NULL;
    AUTO(snapshot) snapshot = open_concluded_snapshot(worst->store, worst->id, &error);
    if (!snapshot) {
        log_warning("leaving out an example: %s", error->message);
        return 0;
    }
    json_object *example = report_of_spike(snapshot);
    json_object_object_add(problem, "example", example);
    return strlen(json_compact(example));
}

static json_object *add_problem(json_object *problems, const struct summary_group *group) {
    json_object *problem = json_append_object(problems);
    json_object_object_add(problem, "worst", summary_to_json(group->worst));
    json_set_number(problem, "count", group->count);
    json_set_timestamp(problem, "first_seen", group->first->started_ns);
    json_set_timestamp(problem, "last_seen", group->last->started_ns);
    return problem;
}

/* A dump's duration is only how far it looks back, so dumps come after the spikes. */
static int dumps_last(gconstpointer a, gconstpointer b) {
    return is_dump(((const struct summary_group *)a)->worst) -
           is_dump(((const struct summary_group *)b)->worst);
}

static void add_problems(json_object *problems, const GPtrArray *summaries) {
    g_autoptr(GArray) groups = summaries_group(summaries);
    g_array_sort(groups, dumps_last);
    size_t example_bytes = 0;
    for (guint i = 0; i < groups->len; i++) {
        const struct summary_group *group = &g_array_index(groups, struct summary_group, i);
        if (group->worst->state != SUMMARY_FINALIZED)
            continue;
        json_object *problem = add_problem(problems, group);
        if (json_length(problems) <= EXAMPLES_MAX && example_bytes < EXAMPLE_BYTES_MAX)
            example_bytes += add_example(problem, group->worst);
    }
}

static void add_occurrence(json_object *occurrences, const struct summary *summary) {
    json_object *occurrence = json_append_object(occurrences);
    json_set_text(occurrence, "id", summary->id);
    json_set_text(occurrence, "signature", summary->signature);
    json_set_number(occurrence, "started_ms", summary->started_ns / MILLISECOND_NS);
    json_set_number(occurrence, "duration_ns", summary->duration_ns);
}

json_object *report_of_store(const char *store, GError **error) {
    g_autoptr(GPtrArray) summaries = summaries_read(store, error);
    if (!summaries)
        return NULL;

    json_object *report = json_object_new_object();
    json_set_text(report, "kind", "store");
    add_problems(json_set_array(report, "problems"), summaries);
    json_object *occurrences = json_set_array(report, "occurrences");
    uint64_t pending = 0;
    uint64_t damaged = 0;
    ARRAY_FOREACH (const struct summary, summary, summaries) {
        pending += summary->state == SUMMARY_PENDING;
        damaged += summary->state == SUMMARY_DAMAGED;
        if (summary->state != SUMMARY_DAMAGED && !is_dump(summary))
            add_occurrence(occurrences, summary);
    }
    json_set_number(report, "pending", pending);
    json_set_number(report, "damaged", damaged);
    return report;
}
