#include <stdlib.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "explain/cause.h"
#include "render/listing.h"
#include "snapshot/moment.h"
#include "verbs/verb.h"

static struct {
    char *since;
    char *until;
    char **watches;
    char **causes;
    gboolean group;
    gboolean no_pager;
} given;

static const GOptionEntry options[] = {
    {"since", 0, 0, G_OPTION_ARG_FILENAME, &given.since,
     "Only from then on, such as \"2026-03-01 03:00\", yesterday or 2h", "TIME"},
    {"until", 0, 0, G_OPTION_ARG_FILENAME, &given.until, "Only up to then", "TIME"},
    {"watch", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.watches, "Only of this watch", "NAME"},
    {"cause", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.causes, "Only with this cause", "CAUSE"},
    {"group", 0, 0, G_OPTION_ARG_NONE, &given.group, "Fold the repeats of one problem", NULL},
    {"no-pager", 0, 0, G_OPTION_ARG_NONE, &given.no_pager, "Do not use a pager", NULL},
    {0},
};

struct filter {
    uint64_t since_ns;
    uint64_t until_ns;
    unsigned causes; /* a bit for each; 0 for any */
};

static bool add_cause(struct filter *filter, const char *name, GError **error) {
    enum cause cause = CAUSE_UNKNOWN;
    if (cause_from_name(name, &cause)) {
        filter->causes |= 1U << cause;
        return true;
    }
    const char *names[CAUSES + 1] = {0};
    for (cause = 0; cause < CAUSES; cause++)
        names[cause] = cause_name(cause);
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    return fail(error, "--cause: unknown cause '%s'; did you mean '%s'? The causes are %s", name,
                text_nearest(name, names), all);
}

static bool parse_bound(const char *option, const char *text, uint64_t *ret_ns, GError **error) {
    if (!text || parse_moment(text, clock_ns(CLOCK_REALTIME), ret_ns, error))
        return true;
    g_prefix_error(error, "%s: ", option);
    return false;
}

static bool parse_filter(struct filter *filter, GError **error) {
    if (!parse_bound("--since", given.since, &filter->since_ns, error) ||
        !parse_bound("--until", given.until, &filter->until_ns, error))
        return false;
    if (filter->since_ns > filter->until_ns)
        return fail(error, "--since is later than --until");
    for (char **list = given.causes; list && *list; list++) {
        g_auto(GStrv) names = g_strsplit(*list, ",", -1);
        for (char **name = names; *name; name++)
            if (!add_cause(filter, g_strstrip(*name), error))
                return false;
    }
    return true;
}

static bool passes(const struct filter *filter, const struct summary *summary) {
    enum cause cause = CAUSE_UNKNOWN;
    if (filter->causes &&
        !(cause_from_name(summary->cause, &cause) && (filter->causes & (1U << cause))))
        return false;
    if (given.watches && !g_strv_contains((const char *const *)given.watches, summary->watch))
        return false;
    /* Times are printed in microseconds, and one copied from the output must match its spike. */
    uint64_t started_ns = summary->started_ns - summary->started_ns % MICROSECOND_NS;
    return summary->started_ns >= filter->since_ns && started_ns <= filter->until_ns;
}

static void print(const GPtrArray *summaries, bool json) {
    g_autoptr(GArray) groups = given.group ? summaries_group(summaries) : NULL;
    struct sheet sheet = sheet_for_stdout(!given.no_pager && !json);
    if (json && groups)
        listing_print_groups_json(stdout, groups);
    else if (json)
        listing_print_json(stdout, summaries);
    else if (groups)
        listing_print_groups(&sheet, groups);
    else
        listing_print(&sheet, summaries);
    sheet_close(&sheet);
}

static int run_list(const struct invocation *invocation, GError **error) {
    struct filter filter = {.until_ns = UINT64_MAX};
    if (!parse_filter(&filter, error))
        return EXIT_USAGE;
    g_autoptr(GPtrArray) all = summaries_read(invocation->store, error);
    if (!all)
        return EXIT_FAILURE;

    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        struct summary *summary = all->pdata[i];
        if (summary->state == SUMMARY_DAMAGED)
            log_warning("%s", summary->text);
        if (passes(&filter, summary))
            g_ptr_array_add(chosen, summary);
    }
    if (chosen->len > 0 || invocation->json)
        print(chosen, invocation->json);
    else if (all->len > 0)
        log_info("none of the %u snapshots matches", all->len);
    else
        log_info("there are no snapshots yet");
    return EXIT_SUCCESS;
}

static const struct verb list_verb = {
    .name = "list",
    .summary = "List the stored spikes",
    .takes = TAKES_STORE | TAKES_JSON,
    .options = options,
    .run = run_list,
};
REGISTER_VERB(list_verb)
