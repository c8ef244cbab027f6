#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/text.h"
#include "render/conclude.h"
#include "render/source_line.h"
#include "render/text.h"
#include "render/verdict_json.h"
#include "verbs/verb.h"

static struct {
    char *group_by;
    char **threads;
    char **modules;
    char **source_dirs;
    gboolean full;
    gboolean no_pager;
} given;

static const GOptionEntry options[] = {
    {"group-by", 0, 0, G_OPTION_ARG_FILENAME, &given.group_by,
     "Add up the time by thread, module or function", "WHAT"},
    {"thread", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.threads,
     "Add up only threads with this name or id", "GLOB"},
    {"module", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.modules,
     "Add up only stacks that pass through this module", "GLOB"},
    {"source-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.source_dirs,
     "Where the sources are now; or OLD=NEW to replace a build path", "DIR"},
    {"full", 0, 0, G_OPTION_ARG_NONE, &given.full, "Print every frame and row, and kernel stacks",
     NULL},
    {"no-pager", 0, 0, G_OPTION_ARG_NONE, &given.no_pager, "Do not use a pager", NULL},
    {0},
};

static bool parse_grouping(enum grouping *ret, GError **error) {
    static const char *const names[] = {[GROUP_BY_THREAD] = "thread",
                                        [GROUP_BY_MODULE] = "module",
                                        [GROUP_BY_FUNCTION] = "function"};
    for (enum grouping grouping = 0; grouping < G_N_ELEMENTS(names); grouping++) {
        if (text_same_key(given.group_by ? given.group_by : "function", names[grouping])) {
            *ret = grouping;
            return true;
        }
    }
    return fail(error, "--group-by: '%s' is none of thread, module and function", given.group_by);
}

static bool check_source_dirs(GError **error) {
    for (char **dir = given.source_dirs; dir && *dir; dir++) {
        const char *equals = strchr(*dir, '=');
        if (!g_file_test(*dir, G_FILE_TEST_IS_DIR) &&
            !(equals && g_file_test(equals + 1, G_FILE_TEST_IS_DIR)))
            return fail(error, "--source-dir: '%s' is not a folder", equals ? equals + 1 : *dir);
    }
    return true;
}

static GPtrArray *array_of(char **texts) {
    GPtrArray *array = g_ptr_array_new();
    for (; texts && *texts; texts++)
        g_ptr_array_add(array, *texts);
    return array;
}

static void print_json(const struct verdict *verdict, const GPtrArray *rows) {
    g_autoptr(json_object) json = verdict_to_json(verdict);
    if (rows)
        verdict_json_add_groups(json, rows);
    if (given.source_dirs) {
        const struct frame *place = finding_place(&verdict->finding);
        g_autofree char *line =
            place ? source_line_find(place, (const char *const *)given.source_dirs) : NULL;
        json_set_text(json, "source", line);
    }
    puts(json_pretty(json));
}

static void print_text(const struct verdict *verdict, enum grouping grouping,
                       const GPtrArray *rows) {
    struct sheet sheet = sheet_for_stdout(!given.no_pager);
    struct view view = {&sheet, verdict, (const char *const *)given.source_dirs, given.full};
    if (rows)
        view_print_breakdown(&view, grouping, rows);
    else
        view_print(&view);
    sheet_close(&sheet);
}

static int run_show(const struct invocation *invocation, GError **error) {
    g_autoptr(GPtrArray) threads = array_of(given.threads);
    g_autoptr(GPtrArray) modules = array_of(given.modules);
    struct breakdown_options breakdown = {.threads = threads, .modules = modules};
    if (!parse_grouping(&breakdown.grouping, error) || !check_source_dirs(error))
        return EXIT_USAGE;

    const char *id = invocation->operands[0] ? invocation->operands[0] : "last";
    AUTO(snapshot) snapshot = open_concluded_snapshot(invocation->store, id, error);
    if (!snapshot)
        return EXIT_FAILURE;
    AUTO(verdict) verdict = verdict_new(snapshot);
    bool wants_table = given.group_by || given.threads || given.modules;
    g_autoptr(GPtrArray) rows = wants_table ? breakdown_new(verdict, &breakdown) : NULL;
    if (invocation->json)
        print_json(verdict, rows);
    else
        print_text(verdict, breakdown.grouping, rows);
    return EXIT_SUCCESS;
}

static const struct verb show_verb = {
    .name = "show",
    .operands = "[ID]",
    .summary = "Say why a spike happened",
    .most_operands = 1,
    .takes = TAKES_STORE | TAKES_JSON,
    .options = options,
    .run = run_show,
};
REGISTER_VERB(show_verb)
