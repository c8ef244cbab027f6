/* The input is a configuration file. Each of its lines is also tried as one option and as a value
 * of each kind, since a file ends at its first mistake. */
#include <string.h>

#include "common/quantity.h"
#include "common/text.h"
#include "config/config.h"
#include "fuzz.h"

/* Options reach the daemon and the snapshots as their `given` list, which must lose nothing. */
static void check_copy(const struct watch_options *options) {
    AUTO(watch_options) copy = watch_options_copy(options);
    g_assert_true(watch_options_equal(options, copy));
    g_assert_true(copy->threshold_ns == options->threshold_ns);
    g_assert_true(copy->threshold_ns == THRESHOLD_AUTO || copy->threshold_ns >= THRESHOLD_MIN_NS);
    g_assert_true(copy->stack_bytes <= STACK_BYTES_MAX);
}

static void try_value(const char *text) {
    GError *error = NULL;
    uint64_t number = 0;
    if (accepted(parse_duration(text, &number, &error), &error))
        g_assert_true(g_ascii_isdigit(format_duration(number).text[0]));
    if (accepted(parse_size(text, &number, &error), &error))
        g_assert_true(g_ascii_isdigit(format_size(number).text[0]));
    accepted(parse_count(text, &number, &error), &error);

    g_autofree char *printable = text_printable(text);
    g_assert_true(g_utf8_validate(printable, -1, NULL) && !strpbrk(printable, "\x1b\r\a"));
}

static void try_lines(const char *text) {
    GError *error = NULL;
    AUTO(watch_options) options = watch_options_new();
    g_auto(GStrv) lines = g_strsplit(text, "\n", 16);
    for (char **line = lines; *line; line++) {
        char *value = strchr(*line, '=');
        if (!value)
            continue;
        *value++ = '\0';
        accepted(watch_options_set(options, *line, value, &error), &error);
        try_value(value);
    }
    watch_options_complete(options);
    check_copy(options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    GError *error = NULL;
    AUTO(config) config = config_load(file_holding(data, size), false, &error);
    if (accepted(config, &error))
        for (guint i = 0; i < config->watches->len; i++)
            check_copy(((struct configured_watch *)config->watches->pdata[i])->options);

    g_autofree char *text = g_strndup((const char *)data, size);
    try_lines(text);
    return 0;
}
