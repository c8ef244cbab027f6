#include "common/trigger_spec.h"

#include <string.h>

#include "common/error.h"

static const char *const kind_names[TRIGGER_KINDS] = {
    [TRIGGER_FRAME] = "frame",     [TRIGGER_TASK] = "task", [TRIGGER_FUNCTION] = "function",
    [TRIGGER_USDT] = "usdt",       [TRIGGER_LOOP] = "loop", [TRIGGER_BLOCKED] = "blocked",
    [TRIGGER_STARVED] = "starved", [TRIGGER_BUSY] = "busy", [TRIGGER_DUMP] = "dump",
};

const char *trigger_kind_name(enum trigger_kind kind) {
    return kind < TRIGGER_KINDS ? kind_names[kind] : "unknown";
}

void trigger_spec_free(struct trigger_spec *spec) {
    if (!spec)
        return;
    g_free(spec->text);
    g_free(spec->subject);
    g_free(spec->module);
    g_free(spec);
}

static bool parse_function(struct trigger_spec *spec, const char *argument, GError **error) {
    g_auto(GStrv) parts = g_strsplit(argument, "@", 2);
    if (!parts[0] || !*g_strstrip(parts[0]) || (parts[1] && !*g_strstrip(parts[1])))
        return fail(error, "write function:SYMBOL or function:SYMBOL@MODULE");
    spec->subject = g_strdup(parts[0]);
    spec->module = g_strdup(parts[1]);
    return true;
}

static bool parse_usdt(struct trigger_spec *spec, const char *argument, GError **error) {
    g_auto(GStrv) parts = g_strsplit(argument, ",", -1);
    if (g_strv_length(parts) != 2 || !*g_strstrip(parts[0]) || !*g_strstrip(parts[1]))
        return fail(error, "write usdt:BEGIN,END, as in usdt:query__start,query__done");
    spec->subject = g_strjoinv(",", parts);
    return true;
}

static bool parse_argument(struct trigger_spec *spec, const char *argument, GError **error) {
    if (spec->kind == TRIGGER_FUNCTION)
        return parse_function(spec, argument, error);
    if (spec->kind == TRIGGER_USDT)
        return parse_usdt(spec, argument, error);
    if (*argument == '\0')
        return true;
    if (spec->kind != TRIGGER_TASK)
        return fail(error, "the trigger '%s' takes nothing after a colon", kind_names[spec->kind]);
    spec->subject = g_strdup(argument);
    return true;
}

struct trigger_spec *trigger_spec_parse(const char *text, GError **error) {
    size_t word_length = strcspn(text, ":");
    g_autofree char *word = g_strstrip(g_strndup(text, word_length));
    g_autofree char *argument =
        g_strstrip(g_strdup(text[word_length] ? text + word_length + 1 : ""));

    AUTO(trigger_spec) spec = g_new0(struct trigger_spec, 1);
    while (spec->kind < TRIGGER_DUMP && g_ascii_strcasecmp(word, kind_names[spec->kind]) != 0)
        spec->kind++;
    if (spec->kind == TRIGGER_DUMP) {
        error_set(
            error, 0,
            "'%s' is not a trigger; give one of frame, task[:GLOB], function:SYMBOL[@MODULE], "
            "usdt:BEGIN,END, loop, blocked, starved and busy, and repeat the option for more",
            text);
        return NULL;
    }
    if (!parse_argument(spec, argument, error))
        return NULL;

    spec->text = g_strconcat(kind_names[spec->kind], spec->subject ? ":" : NULL, spec->subject,
                             spec->module ? "@" : NULL, spec->module, NULL);
    return g_steal_pointer(&spec);
}
