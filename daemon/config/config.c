#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <string.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "config/keys.h"
#include "contract/bus.h"

#define FILE_BYTES_MAX (1U << 20)
#define LINE_BYTES_MAX 8192
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Debian's inih has this. Elsewhere a line ends at 200 bytes, and a longer one is refused. */
extern int ini_max_line __attribute__((weak)); /* NOLINT(readability-redundant-declaration) */

struct reading {
    struct config *config;
    const char *path;
    const char *rest;
    int line;
    bool in_daemon;
    struct configured_watch *watch;
    GPtrArray *watches_of_file;
    GError *error;
};

static void configured_watch_free(void *data) {
    struct configured_watch *watch = data;
    watch_options_free(watch->options);
    g_free(watch->name);
    g_free(watch->place);
    g_free(watch);
}

struct config *config_new(void) {
    struct config *config = g_new(struct config, 1);
    *config = (struct config){
        .socket = g_strdup(DEFAULT_SOCKET),
        .store = g_strdup(DEFAULT_STORE),
        .on_spike_timeout_ns = 30 * SECOND_NS,
        .recorder = {.memory_bytes = MEMORY_DEFAULT_BYTES,
                     .capture = CAPTURE_AUTO,
                     .snapshot_burst = 20,
                     .snapshot_interval_ns = 5 * SECOND_NS,
                     .cpu_budget_percent = 10},
        .store_limits = {.bytes = UINT64_C(1) << 30,
                         .count = 10000,
                         .age_ns = 30 * (86400 * SECOND_NS),
                         .finalize_timeout_ns = 120 * SECOND_NS,
                         .finalize_memory_bytes = UINT64_C(2) << 30},
        .watches = g_ptr_array_new_with_free_func(configured_watch_free),
    };
    return config;
}

void config_free(struct config *config) {
    if (!config)
        return;
    g_free(config->socket);
    g_free(config->store);
    g_free(config->metrics);
    g_strfreev(config->on_spike);
    g_ptr_array_unref(config->watches);
    g_free(config);
}

struct configured_watch *config_watch(const struct config *config, const char *name) {
    for (guint i = 0; i < config->watches->len; i++) {
        struct configured_watch *watch = config->watches->pdata[i];
        if (strcmp(watch->name, name) == 0)
            return watch;
    }
    return NULL;
}

/* A later file may add to a watch. Twice in one file is a copy whose name was forgotten. */
static bool begin_watch(struct reading *reading, const char *name, GError **error) {
    if (*name == '\0')
        return fail(error, "the watch has no name; write [Watch NAME]");
    if (!watch_name_check(name, error))
        return false;
    struct configured_watch *watch = config_watch(reading->config, name);
    if (watch && g_ptr_array_find(reading->watches_of_file, watch, NULL))
        return fail(error, "this file has [Watch %s] twice; give each watch its own name", name);
    if (!watch && reading->config->watches->len == WATCHES_MAX)
        return fail(error, "there can be at most %d watches", WATCHES_MAX);
    if (!watch) {
        watch = g_new(struct configured_watch, 1);
        *watch = (struct configured_watch){
            .name = g_strdup(name),
            .place = g_strdup_printf("%s:%d", reading->path, reading->line),
            .options = watch_options_new()};
        g_ptr_array_add(reading->config->watches, watch);
    }
    g_ptr_array_add(reading->watches_of_file, watch);
    reading->watch = watch;
    return true;
}

static bool begin_section(struct reading *reading, const char *line, GError **error) {
    const char *end = strchr(line, ']');
    const char *after = end ? end + 1 + strspn(end + 1, " \t") : NULL;
    if (!after || !strchr("#;", *after))
        return fail(error, "a heading stands alone between brackets, as in [Watch NAME]");
    g_autofree char *heading = g_strstrip(g_strndup(line + 1, (size_t)(end - line - 1)));
    g_auto(GStrv) words = g_strsplit_set(heading, " \t", 2);
    const char *kind = words[0] ? words[0] : "";
    const char *name = words[0] && words[1] ? g_strstrip(g_strdelimit(words[1], "\"", ' ')) : "";

    reading->watch = NULL;
    reading->in_daemon = text_same_key(heading, "Daemon");
    if (text_same_key(kind, "Watch"))
        return begin_watch(reading, name, error);
    return reading->in_daemon ||
           fail(error, "unknown section [%s]; did you mean [%s]?", heading,
                text_nearest(heading, (const char *const[]){"Watch NAME", "Daemon", NULL}));
}

/* Headings are handled here, because inih cuts long ones short and skips empty sections. It would
 * also join an indented line to the one before. */
static char *next_line(char *buffer, int size, void *data) {
    struct reading *reading = data;
    if (reading->error || *reading->rest == '\0')
        return NULL;
    size_t length = strcspn(reading->rest, "\r\n");
    g_autofree char *line = g_strstrip(g_strndup(reading->rest, length));
    reading->rest += length;
    reading->rest += *reading->rest == '\r';
    reading->rest += *reading->rest == '\n';
    reading->line++;

    *buffer = '\0';
    if (*line == '[')
        begin_section(reading, line, &reading->error);
    else if (strchr("#;", *line))
        return buffer;
    else if (!strpbrk(line, "=:"))
        error_set(&reading->error, 0, "'%.40s' is not Key=Value, a [heading] or a # comment", line);
    else if (g_strlcpy(buffer, line, (size_t)size) + 1 >= (size_t)size)
        error_set(&reading->error, 0, "the line is longer than %d bytes", size - 2);
    return reading->error ? NULL : buffer;
}

static int on_key(void *data, const char *section G_GNUC_UNUSED, const char *key,
                  const char *value) {
    struct reading *reading = data;
    if (reading->watch)
        return watch_key_set(reading->watch->options, key, value, &reading->error);
    if (reading->in_daemon)
        return daemon_key_set(reading->config, key, value, &reading->error);
    return fail(&reading->error, "'%s' needs a heading above it: [Daemon] or [Watch NAME]", key);
}

static bool read_file(struct config *config, const char *path, GError **error) {
    g_autoptr(GBytes) content = file_read_at(AT_FDCWD, path, FILE_BYTES_MAX, error);
    if (!content)
        return false;
    const char *text = g_bytes_get_data(content, NULL);
    if (strlen(text) != g_bytes_get_size(content))
        return fail(error, "%s:1: this is UTF-16 or not text at all; save it as UTF-8", path);
    if (g_str_has_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);

    if (&ini_max_line)
        ini_max_line = LINE_BYTES_MAX;
    g_autoptr(GPtrArray) watches = g_ptr_array_new();
    struct reading reading = {
        .config = config, .path = path, .rest = text, .watches_of_file = watches};
    int bad_line = ini_parse_stream(next_line, &reading, on_key, &reading);
    if (reading.error) {
        g_propagate_prefixed_error(error, reading.error, "%s:%d: ", path, reading.line);
        return false;
    }
    return bad_line == 0 || fail(error, "%s:%d: the line is not Key=Value", path, bad_line);
}

static int by_name(gconstpointer a, gconstpointer b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool read_drop_ins(struct config *config, const char *path, GError **error) {
    g_autofree char *folder = g_strconcat(path, ".d", NULL);
    g_autoptr(DIR) listing = opendir(folder);
    if (!listing)
        return errno == ENOENT || fail_errno(error, errno, "cannot read %s", folder);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name = folder_next(listing); name; name = folder_next(listing))
        if (*name != '.' && g_str_has_suffix(name, ".conf"))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, by_name);
    for (guint i = 0; i < paths->len; i++)
        if (!read_file(config, paths->pdata[i], error))
            return false;
    return true;
}

static bool complete_watches(struct config *config, GError **error) {
    for (guint i = 0; i < config->watches->len; i++) {
        struct configured_watch *watch = config->watches->pdata[i];
        if (!watch_options_select_something(watch->options))
            return fail(
                error, "%s: [Watch %s] selects no process; add Exe=, Comm=, Unit=, Cgroup= or Pid=",
                watch->place, watch->name);
        watch_options_complete(watch->options);
    }
    return true;
}

struct config *config_load(const char *path, bool optional, GError **error) {
    AUTO(config) config = config_new();
    bool absent =
        strcmp(path, "/dev/null") == 0 || (optional && access(path, F_OK) < 0 && errno == ENOENT);
    if ((absent || read_file(config, path, error)) && read_drop_ins(config, path, error) &&
        complete_watches(config, error))
        return g_steal_pointer(&config);
    return NULL;
}
