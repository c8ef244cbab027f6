#include "contract/options.h"

#include <stddef.h>
#include <string.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/quantity.h"
#include "common/text.h"
#include "common/trigger_spec.h"

#define OPTIONS_GIVEN_MAX 256
#define VALUE_LENGTH_MAX 4096
#define WATCH_NAME_LENGTH_MAX 64
#define HOUR_NS (3600 * SECOND_NS)

struct option;
typedef bool option_parser(const struct option *option, const char *value, void *field,
                           GError **error);

struct option {
    struct option_spec spec;
    option_parser *parse;
    size_t offset;
    uint64_t least;
    uint64_t most;
};

static bool set_duration(const struct option *option, const char *value, void *field,
                         GError **error) {
    uint64_t ns = 0;
    if (!parse_duration(value, &ns, error))
        return false;
    if (ns < option->least || ns > option->most)
        return fail(error, "%s is out of range; use %s to %s", value,
                    format_duration(option->least).text, format_duration(option->most).text);
    *(uint64_t *)field = ns;
    return true;
}

static bool set_threshold(const struct option *option, const char *value, void *field,
                          GError **error) {
    if (g_ascii_strcasecmp(value, "auto") != 0)
        return set_duration(option, value, field, error);
    *(uint64_t *)field = THRESHOLD_AUTO;
    return true;
}

static bool set_size(const struct option *option, const char *value, void *field, GError **error) {
    uint64_t bytes = 0;
    if (!parse_size(value, &bytes, error))
        return false;
    if (bytes < option->least || bytes > option->most)
        return fail(error, "%s is out of range; use %s to %s", value,
                    format_size(option->least).text, format_size(option->most).text);
    *(uint64_t *)field = bytes;
    return true;
}

static bool set_count(const struct option *option, const char *value, void *field, GError **error) {
    uint64_t count = 0;
    if (!parse_count(value, &count, error))
        return false;
    if (count < option->least || count > option->most)
        return fail(error, "%s is out of range; use %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT,
                    value, option->least, option->most);
    *(uint64_t *)field = count;
    return true;
}

static bool set_frequency(const struct option *option, const char *value, void *field,
                          GError **error) {
    size_t length = strlen(value);
    bool has_unit = length > 2 && g_ascii_strcasecmp(value + length - 2, "hz") == 0;
    g_autofree char *number = g_strndup(value, has_unit ? length - 2 : length);
    return set_count(option, number, field, error);
}

static bool set_switch(const struct option *option G_GNUC_UNUSED, const char *value, void *field,
                       GError **error) {
    return parse_switch(value, field, error);
}

/* The value's name lists the choices, in the order of their enum. */
static bool set_choice(const struct option *option, const char *value, void *field,
                       GError **error) {
    g_auto(GStrv) choices = g_strsplit(option->spec.value_name, "|", -1);
    for (unsigned i = 0; choices[i]; i++) {
        if (g_ascii_strcasecmp(value, choices[i]) == 0) {
            *(unsigned *)field = i;
            return true;
        }
    }
    return fail(error, "'%s' is not one of %s", value, option->spec.value_name);
}

static bool add_text(const struct option *option G_GNUC_UNUSED, const char *value, void *field,
                     GError **error G_GNUC_UNUSED) {
    g_ptr_array_add(*(GPtrArray **)field, g_strdup(value));
    return true;
}

static bool add_trigger(const struct option *option G_GNUC_UNUSED, const char *value, void *field,
                        GError **error) {
    struct trigger_spec *spec = trigger_spec_parse(value, error);
    if (spec)
        g_ptr_array_add(*(GPtrArray **)field, spec);
    return spec != NULL;
}

static bool set_cpus(const struct option *option G_GNUC_UNUSED, const char *value, void *field,
                     GError **error) {
    struct cpu_mask mask = {0};
    g_auto(GStrv) ranges = g_strsplit(value, ",", -1);
    for (char **range = ranges; *range; range++) {
        g_auto(GStrv) ends = g_strsplit(*range, "-", 2);
        uint64_t first = 0;
        uint64_t last = 0;
        if (!ends[0] || !parse_count(ends[0], &first, NULL) ||
            !parse_count(ends[1] ? ends[1] : ends[0], &last, NULL) || first > last ||
            last >= CPUS_MAX)
            return fail(error, "'%s' is not a list of CPUs below %d; write it as in 0-3,8", value,
                        CPUS_MAX);
        for (uint64_t cpu = first; cpu <= last; cpu++)
            mask.words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
    }
    *(struct cpu_mask *)field = mask;
    return true;
}

#define FIELD(name) .offset = offsetof(struct watch_options, name)

static const struct option table[] = {
    {{"pid", "PID", "Watch this process"}, set_count, FIELD(pid), .least = 1, .most = G_MAXINT},
    {{"exe", "GLOB", "Watch processes that run this executable"}, add_text, FIELD(exes)},
    {{"comm", "GLOB", "Watch processes with this name"}, add_text, FIELD(comms)},
    {{"unit", "UNIT", "Watch the processes of this systemd unit"}, add_text, FIELD(units)},
    {{"cgroup", "PATH", "Watch the processes in and below this cgroup"}, add_text, FIELD(cgroups)},
    {{"threshold", "DURATION|auto", "What counts as a spike (auto)"},
     set_threshold,
     FIELD(threshold_ns),
     .least = THRESHOLD_MIN_NS,
     .most = HOUR_NS},
    {{"trigger", "TRIGGER", "What to time (frame); repeatable"}, add_trigger, FIELD(triggers)},
    {{"before", "DURATION", "History to keep before a spike (1s)"},
     set_duration,
     FIELD(before_ns),
     .most = HOUR_NS},
    {{"after", "DURATION", "History to keep after a spike (100ms)"},
     set_duration,
     FIELD(after_ns),
     .most = 60 * SECOND_NS},
    {{"hang-after", "DURATION", "When to report a frame that has not ended (2s)"},
     set_duration,
     FIELD(hang_after_ns),
     .least = THRESHOLD_MIN_NS,
     .most = 24 * HOUR_NS},
    {{"thread", "GLOB", "Only these threads trigger and are sampled"}, add_text, FIELD(threads)},
    {{"module", "GLOB", "Keep only stacks that pass through this module"},
     add_text,
     FIELD(modules)},
    {{"exclude-module", "GLOB", "Leave out stacks that pass through this module"},
     add_text,
     FIELD(excluded_modules)},
    {{"cpu-mask", "LIST", "Sample only on these CPUs"}, set_cpus, FIELD(cpus)},
    {{"start-paused", NULL, "Collect nothing until resumed"}, set_switch, FIELD(start_paused)},
    {{"duration", "DURATION", "Stop watching after this long"},
     set_duration,
     FIELD(duration_ns),
     .least = MILLISECOND_NS,
     .most = 87600 * HOUR_NS},
    {{"no-follow-children", NULL, "Leave forked processes alone"},
     set_switch,
     FIELD(no_follow_children)},
    {{"no-stitching", NULL, "Do not continue a worker's stack into its spawner's"},
     set_switch,
     FIELD(no_stitching)},
    {{"frequency", "HZ", "CPU samples a second (by threshold)"},
     set_frequency,
     FIELD(frequency_hz),
     .least = 10,
     .most = 10000},
    {{"stack-bytes", "SIZE", "How much of a stack to copy (64K)"},
     set_size,
     FIELD(stack_bytes),
     .least = 1024,
     .most = STACK_BYTES_MAX},
    {{"stacks", "dwarf|fp|none", "How to take stacks (dwarf)"}, set_choice, FIELD(stacks)},
    {{"finalize", "now|deferred", "When to unwind and name stacks (now)"},
     set_choice,
     FIELD(finalize)},
    {{"search-dir", "DIR", "Look for debug files here too"}, add_text, FIELD(search_dirs)},
    {{"capture", "auto|bpf|perf|proc", "Where the evidence comes from (auto)"},
     set_choice,
     FIELD(capture)},
};

const struct option_spec *watch_option_at(size_t index) {
    return index < G_N_ELEMENTS(table) ? &table[index].spec : NULL;
}

static GPtrArray **list_of(struct watch_options *options, const struct option *option) {
    return (GPtrArray **)((char *)options + option->offset);
}

struct watch_options *watch_options_new(void) {
    struct watch_options *options = g_new0(struct watch_options, 1);
    options->before_ns = SECOND_NS;
    options->after_ns = 100 * MILLISECOND_NS;
    options->hang_after_ns = 2 * SECOND_NS;
    options->stack_bytes = 64U << 10;
    options->triggers = g_ptr_array_new_with_free_func((GDestroyNotify)trigger_spec_free);
    options->given = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (table[i].parse == add_text)
            *list_of(options, &table[i]) = g_ptr_array_new_with_free_func(g_free);
    return options;
}

void watch_options_free(struct watch_options *options) {
    if (!options)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (table[i].parse == add_text)
            g_ptr_array_unref(*list_of(options, &table[i]));
    g_ptr_array_unref(options->triggers);
    g_ptr_array_unref(options->given);
    g_free(options);
}

static const struct option *find_option(const char *key, GError **error) {
    const char *names[G_N_ELEMENTS(table) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        if (text_same_key(key, table[i].spec.name))
            return &table[i];
        names[i] = table[i].spec.name;
    }
    error_set(error, 0, "unknown option '%s'; did you mean '%s'?", key, text_nearest(key, names));
    return NULL;
}

bool watch_options_set(struct watch_options *options, const char *key, const char *value,
                       GError **error) {
    const struct option *option = find_option(key, error);
    if (!option)
        return false;
    if (options->given->len >= OPTIONS_GIVEN_MAX)
        return fail(error, "a watch takes at most %d options", OPTIONS_GIVEN_MAX);
    if (strlen(value) > VALUE_LENGTH_MAX)
        return fail(error, "the value is longer than %d bytes", VALUE_LENGTH_MAX);

    g_autofree char *trimmed = g_strstrip(g_strdup(value));
    if (*trimmed == '\0')
        return fail(error, "the value is empty; give %s",
                    option->spec.value_name ? option->spec.value_name : "yes or no");
    if (!option->parse(option, trimmed, (char *)options + option->offset, error))
        return false;
    g_ptr_array_add(options->given, g_strconcat(option->spec.name, "=", trimmed, NULL));
    return true;
}

void watch_options_complete(struct watch_options *options) {
    if (options->triggers->len == 0)
        g_ptr_array_add(options->triggers, trigger_spec_parse("frame", NULL));
}

bool watch_options_select_something(const struct watch_options *options) {
    return options->pid || options->exes->len || options->comms->len || options->units->len ||
           options->cgroups->len;
}

bool watch_options_equal(const struct watch_options *a, const struct watch_options *b) {
    if (a->given->len != b->given->len)
        return false;
    for (guint i = 0; i < a->given->len; i++)
        if (strcmp(a->given->pdata[i], b->given->pdata[i]) != 0)
            return false;
    return true;
}

bool module_matches(const GPtrArray *globs, const char *path) {
    const char *slash = strrchr(path, '/');
    return text_matches_any(globs, path) || (slash && text_matches_any(globs, slash + 1));
}

bool watch_name_check(const char *name, GError **error) {
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-@");
    if (length == 0 || length > WATCH_NAME_LENGTH_MAX || name[length] != '\0')
        return fail(error, "'%s' cannot name a watch; use 1 to %d letters, digits and ._-@", name,
                    WATCH_NAME_LENGTH_MAX);
    return true;
}

void watch_options_assign(struct watch_options *options, const char *assignment) {
    g_auto(GStrv) parts = g_strsplit(assignment, "=", 2);
    if (parts[0] && parts[1])
        watch_options_set(options, parts[0], parts[1], NULL);
}

struct watch_options *watch_options_copy(const struct watch_options *options) {
    struct watch_options *copy = watch_options_new();
    for (guint i = 0; i < options->given->len; i++)
        watch_options_assign(copy, options->given->pdata[i]);
    watch_options_complete(copy);
    return copy;
}
