#include <stdlib.h>

#include "common/error.h"
#include "common/foreach.h"
#include "common/log.h"
#include "common/text.h"
#include "export/formats.h"
#include "export/threads.h"
#include "render/conclude.h"
#include "verbs/destination.h"
#include "verbs/verb.h"

static const struct format {
    const char *name;
    void (*write)(FILE *out, const struct verdict *verdict, const GPtrArray *threads);
    enum reach reach; /* a profile adds threads up, so bystanders would drown the spike */
    bool is_binary;
} formats[] = {
    {"trace", export_trace, REACH_ACTIVE, false},
    {"pprof", export_pprof, REACH_CHAIN, true},
    {"folded", export_folded, REACH_CHAIN, false},
};

static struct {
    char *format;
    char **threads;
} given;

static const GOptionEntry options[] = {
    {"format", 0, 0, G_OPTION_ARG_FILENAME, &given.format,
     "Trace Event JSON, gzipped pprof, or folded stacks", "trace|pprof|folded"},
    {"thread", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.threads,
     "Export the threads with this name or id; '*' for all", "GLOB"},
    {0},
};

static const struct format *find_format(GError **error) {
    for (size_t i = 0; given.format && i < G_N_ELEMENTS(formats); i++)
        if (text_same_key(given.format, formats[i].name))
            return &formats[i];
    if (given.format)
        error_set(error, 0, "--format: '%s' is none of trace, pprof and folded", given.format);
    else
        error_set(error, 0, "export needs --format trace, pprof or folded");
    return NULL;
}

static GPtrArray *matching_threads(const struct verdict *verdict) {
    g_autoptr(GPtrArray) globs = g_ptr_array_new();
    for (char **glob = given.threads; *glob; glob++)
        g_ptr_array_add(globs, *glob);
    g_autoptr(GPtrArray) all = threads_within(verdict, REACH_IDLE);
    GPtrArray *threads = g_ptr_array_new();
    ARRAY_FOREACH (struct timeline, thread, all) {
        g_autofree char *tid = g_strdup_printf("%u", thread->tid);
        if (text_matches_any(globs, thread->name) || text_matches_any(globs, tid))
            g_ptr_array_add(threads, thread);
    }
    return threads;
}

/* A dump has no slow thread, and may have no active one. */
static GPtrArray *nearest_threads(const struct verdict *verdict, enum reach reach) {
    g_autoptr(GPtrArray) threads = threads_within(verdict, reach);
    if (threads->len == 0 && reach < REACH_IDLE)
        return nearest_threads(verdict, reach + 1);
    return g_steal_pointer(&threads);
}

static bool write_export(const struct format *format, const struct verdict *verdict,
                         const char *path, GError **error) {
    g_autoptr(GPtrArray) threads =
        given.threads ? matching_threads(verdict) : nearest_threads(verdict, format->reach);
    if (threads->len == 0)
        return fail(error, "--thread: no thread of snapshot %s matches; --thread '*' takes all",
                    verdict->snapshot->info->id);
    FILE *out = destination_open(path, error);
    if (!out)
        return false;
    format->write(out, verdict, threads);
    ARRAY_FOREACH (const char, caveat, verdict->caveats)
        log_warning("%s", caveat);
    return destination_close(out, path, error);
}

static int run_export(const struct invocation *invocation, GError **error) {
    const struct format *format = find_format(error);
    if (!format)
        return EXIT_USAGE;
    const char *path = invocation->output ? invocation->output : "-";
    if (format->is_binary && g_str_equal(path, "-") && isatty(STDOUT_FILENO)) {
        error_set(error, 0, "%s is binary; name a file with --output", format->name);
        return EXIT_USAGE;
    }

    AUTO(snapshot)
    snapshot = open_concluded_snapshot(invocation->store, invocation->operands[0], error);
    if (!snapshot)
        return EXIT_FAILURE;
    AUTO(verdict) verdict = verdict_new(snapshot);
    return write_export(format, verdict, path, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct verb export_verb = {
    .name = "export",
    .operands = "ID",
    .summary = "Write a spike for Perfetto, pprof or a flame graph tool",
    .least_operands = 1,
    .most_operands = 1,
    .takes = TAKES_STORE | TAKES_OUTPUT,
    .options = options,
    .run = run_export,
};
REGISTER_VERB(export_verb)
