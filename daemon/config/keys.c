#include "config/keys.h"

#include <stddef.h>
#include <string.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/quantity.h"
#include "common/text.h"
#include "config/address.h"

struct key;
typedef bool key_parser(const struct key *key, const char *value, void *field, GError **error);

struct key {
    const char *name;
    key_parser *parse;
    size_t offset;
    const char *least;  /* as it would be written */
    bool may_be_lifted; /* by "off" or 0 */
};

static bool is_off(const char *value) {
    bool on = true;
    return (parse_switch(value, &on, NULL) && !on) || g_ascii_strcasecmp(value, "none") == 0 ||
           g_ascii_strcasecmp(value, "infinity") == 0;
}

static bool set_number(const struct key *key, bool (*parse)(const char *, uint64_t *, GError **),
                       const char *value, uint64_t *field, GError **error) {
    uint64_t number = 0;
    uint64_t least = 0;
    if (!(key->may_be_lifted && is_off(value)) && !parse(value, &number, error))
        return false;
    parse(key->least, &least, NULL);
    if (number < least && !(key->may_be_lifted && number == 0))
        return fail(error, "%s is too small; use at least %s%s", value, key->least,
                    key->may_be_lifted ? ", or off" : "");
    *field = number;
    return true;
}

static bool set_size(const struct key *key, const char *value, void *field, GError **error) {
    return set_number(key, parse_size, value, field, error);
}

static bool set_duration(const struct key *key, const char *value, void *field, GError **error) {
    return set_number(key, parse_duration, value, field, error);
}

static bool set_count(const struct key *key, const char *value, void *field, GError **error) {
    return set_number(key, parse_count, value, field, error);
}

static bool set_percent(const struct key *key, const char *value, void *field, GError **error) {
    g_autofree char *number = g_strndup(value, strlen(value) - (g_str_has_suffix(value, "%") != 0));
    return set_count(key, number, field, error);
}

static bool check_absolute(const char *path, GError **error) {
    return g_path_is_absolute(path) ||
           fail(error, "'%s' is not an absolute path; start it with /", path);
}

static bool set_path(const struct key *key G_GNUC_UNUSED, const char *value, void *field,
                     GError **error) {
    if (!check_absolute(value, error))
        return false;
    g_free(*(char **)field);
    *(char **)field = g_canonicalize_filename(value, NULL);
    return true;
}

static bool set_capture(const struct key *key, const char *value, void *field, GError **error) {
    AUTO(watch_options) options = watch_options_new();
    if (!watch_options_set(options, key->name, value, error))
        return false;
    *(enum capture_choice *)field = options->capture;
    return true;
}

static bool set_address(const struct key *key G_GNUC_UNUSED, const char *value, void *field,
                        GError **error) {
    g_clear_pointer((char **)field, g_free);
    if (*value == '\0' || is_off(value))
        return true;
    struct address address;
    if (!address_parse(value, &address, error))
        return false;
    *(char **)field = g_strdup(value);
    return true;
}

static bool set_command(const struct key *key G_GNUC_UNUSED, const char *value, void *field,
                        GError **error) {
    char ***command = field;
    g_clear_pointer(command, g_strfreev);
    if (*value == '\0' || is_off(value))
        return true;
    if (!g_shell_parse_argv(value, NULL, command, NULL))
        return fail(error, "a quote is not closed (a ';' after a space starts a comment)");
    if (g_path_is_absolute(**command))
        return true;
    char *found = strchr(**command, '/') ? NULL : g_find_program_in_path(**command);
    if (!found)
        return fail(error, "cannot find the program '%s'; give its absolute path", **command);
    g_free(**command);
    **command = found;
    return true;
}

#define FIELD(name) .offset = offsetof(struct config, name)
#define LIMIT(text) .least = (text), .may_be_lifted = true

static const struct key keys[] = {
    {"Socket", set_path, FIELD(socket)},
    {"Store", set_path, FIELD(store)},
    {"Capture", set_capture, FIELD(recorder.capture)},
    {"MemoryMax", set_size, FIELD(recorder.memory_bytes), .least = "24M"},
    {"CPUBudget", set_percent, FIELD(recorder.cpu_budget_percent), LIMIT("1")},
    {"SnapshotBurst", set_count, FIELD(recorder.snapshot_burst), .least = "1"},
    {"SnapshotInterval", set_duration, FIELD(recorder.snapshot_interval_ns), .least = "1ms"},
    {"StoreMaxSize", set_size, FIELD(store_limits.bytes), LIMIT("64K")},
    {"StoreMaxCount", set_count, FIELD(store_limits.count), LIMIT("1")},
    {"StoreMaxAge", set_duration, FIELD(store_limits.age_ns), LIMIT("1s")},
    {"FinalizeTimeout", set_duration, FIELD(store_limits.finalize_timeout_ns), .least = "100ms"},
    {"FinalizeMemoryMax", set_size, FIELD(store_limits.finalize_memory_bytes), LIMIT("16M")},
    {"Metrics", set_address, FIELD(metrics)},
    {"OnSpike", set_command, FIELD(on_spike)},
    {"OnSpikeTimeout", set_duration, FIELD(on_spike_timeout_ns), .least = "100ms"},
};
G_STATIC_ASSERT(MEMORY_MIN_BYTES == 24U << 20);

static const struct key *daemon_key(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (text_same_key(name, keys[i].name))
            return &keys[i];
    return NULL;
}

static const struct option_spec *watch_key(const char *name) {
    for (size_t i = 0; watch_option_at(i); i++)
        if (text_same_key(name, watch_option_at(i)->name))
            return watch_option_at(i);
    return NULL;
}

/* "hang-after" is "HangAfter". */
static char *spelled_as_key(const char *option) {
    g_auto(GStrv) words = g_strsplit(option, "-", -1);
    for (char **word = words; *word; word++)
        **word = g_ascii_toupper(**word);
    return g_strjoinv("", words);
}

static bool refuse_unknown(const char *key, GPtrArray *known, GError **error) {
    g_ptr_array_add(known, NULL);
    return fail(error, "unknown key '%s'; did you mean '%s'?", key,
                text_nearest(key, (const char *const *)known->pdata));
}

/* People quote values and put comments after them. A command has its own rules for both. */
static char *bare_value(const char *value) {
    size_t end = 0;
    if (*value == '"' || *value == '\'')
        end = (size_t)(strchrnul(value + 1, *value) - value);
    while (value[end] && !(value[end] == '#' && end > 0 && g_ascii_isspace(value[end - 1])))
        end++;
    g_autofree char *bare = g_strchomp(g_strndup(value, end));
    size_t length = strlen(bare);
    bool quoted = length >= 2 && strchr("\"'", *bare) && bare[length - 1] == *bare;
    return quoted ? g_strndup(bare + 1, length - 2) : g_steal_pointer(&bare);
}

bool daemon_key_set(struct config *config, const char *key, const char *value, GError **error) {
    const struct key *known = daemon_key(key);
    if (!known && watch_key(key))
        return fail(error, "'%s' belongs in a [Watch NAME] section", key);
    if (!known) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
            g_ptr_array_add(names, (char *)keys[i].name);
        return refuse_unknown(key, names, error);
    }
    g_autofree char *bare = known->parse == set_command ? g_strdup(value) : bare_value(value);
    if (known->parse(known, bare, (char *)config + known->offset, error))
        return true;
    g_prefix_error(error, "%s: ", key);
    return false;
}

bool watch_key_set(struct watch_options *options, const char *key, const char *value,
                   GError **error) {
    if (!watch_key(key) && daemon_key(key))
        return fail(error, "'%s' belongs in the [Daemon] section", key);
    if (!watch_key(key)) {
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        for (size_t i = 0; watch_option_at(i); i++)
            g_ptr_array_add(names, spelled_as_key(watch_option_at(i)->name));
        return refuse_unknown(key, names, error);
    }
    g_autofree char *bare = bare_value(value);
    if ((!text_same_key(key, "search-dir") || check_absolute(bare, error)) &&
        watch_options_set(options, key, bare, error))
        return true;
    g_prefix_error(error, "%s: ", key);
    return false;
}
