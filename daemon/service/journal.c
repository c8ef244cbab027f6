#include "service/journal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/quantity.h"
#include "common/text.h"

#define SPIKE_MESSAGE_ID "5b1ced0a7c3e4f6f9d2a81e4c06b73d5"

bool journal_is_standard_error(void) {
    struct stat status;
    if (fstat(STDERR_FILENO, &status) < 0)
        return false;
    g_autofree char *ours =
        g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return g_strcmp0(getenv("JOURNAL_STREAM"), ours) == 0;
}

static void add(GPtrArray *fields, const char *name, const char *value) {
    if (!value)
        return;
    g_autofree char *printable = text_printable(value);
    g_ptr_array_add(fields, g_strconcat(name, "=", printable, NULL));
}

static const char *text_or_nothing(json_object *verdict, const char *key) {
    const char *text = json_get_text(verdict, key);
    return text ? text : "";
}

static char *message_of(const struct stored_spike *spike) {
    json_object *verdict = spike->verdict;
    if (!verdict)
        return g_strdup_printf("%s: a spike is stored, not finalized (spikectl show %s)",
                               spike->watch, spike->id);
    if (g_strcmp0(json_get_text(verdict, "trigger"), trigger_kind_name(TRIGGER_DUMP)) == 0)
        return g_strdup_printf("%s: a dump is stored (spikectl show %s)",
                               text_or_nothing(verdict, "watch"), spike->id);
    return g_strdup_printf(
        "%s: %s %s %s in thread %s: %s (spikectl show %s)", text_or_nothing(verdict, "watch"),
        text_or_nothing(verdict, "name"), json_get_bool(verdict, "ongoing") ? "hangs for" : "took",
        format_duration(json_get_number(verdict, "duration_ns")).text,
        text_or_nothing(verdict, "thread"), text_or_nothing(verdict, "summary"), spike->id);
}

static json_object *element(json_object *array, size_t index) {
    return index < json_length(array) ? json_object_array_get_idx(array, index) : NULL;
}

static void add_verdict(GPtrArray *fields, json_object *verdict) {
    static const char *const keys[] = {"trigger", "name",    "cause",       "signature",
                                       "process", "pid",     "thread",      "tid",
                                       "ongoing", "started", "duration_ns", "threshold_ns"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *upper = g_ascii_strup(keys[i], -1);
        g_autofree char *name = g_strconcat("SPIKED_", upper, NULL);
        add(fields, name, json_object_get_string(json_object_object_get(verdict, keys[i])));
    }
    json_object *chain = json_get(verdict, "chain", json_type_array);
    add(fields, "SPIKED_CULPRIT", json_get_text(element(chain, json_length(chain) - 1), "thread"));
}

GPtrArray *journal_fields(const struct stored_spike *spike, const char *store) {
    GPtrArray *fields = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *message = message_of(spike);
    add(fields, "MESSAGE", message);
    add(fields, "MESSAGE_ID", SPIKE_MESSAGE_ID);
    add(fields, "PRIORITY", "4");
    add(fields, "SPIKED_ID", spike->id);
    add(fields, "SPIKED_STORE", store);
    add(fields, "SPIKED_WATCH",
        spike->watch ? spike->watch : json_get_text(spike->verdict, "watch"));
    if (spike->verdict)
        add_verdict(fields, spike->verdict);
    return fields;
}

void journal_send(const GPtrArray *fields) {
    g_autofree struct iovec *parts = g_new(struct iovec, fields->len);
    for (guint i = 0; i < fields->len; i++)
        parts[i] =
            (struct iovec){.iov_base = fields->pdata[i], .iov_len = strlen(fields->pdata[i])};
    sd_journal_sendv(parts, (int)fields->len);
}
