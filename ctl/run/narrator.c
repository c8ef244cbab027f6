#include "run/narrator.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/health.h"
#include "common/log.h"
#include "render/show.h"

#define NOTICES_REMEMBERED_MAX 256

struct narrator {
    const char *store;
    bool json;
    GHashTable *notices;
};

struct narrator *narrator_new(const char *store, bool json) {
    struct narrator *narrator = g_new(struct narrator, 1);
    *narrator = (struct narrator){
        .store = store,
        .json = json,
        .notices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    /* Whole verdicts, so that the command's own output does not land inside one. */
    static char buffer[1 << 16];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    return narrator;
}

void narrator_free(struct narrator *narrator) {
    g_hash_table_unref(narrator->notices);
    g_free(narrator);
}

static void print_json(const char *id, const char *text) {
    g_autoptr(json_object) verdict = json_parse(text, strlen(text));
    if (!verdict) {
        verdict = json_object_new_object();
        json_set_text(verdict, "id", id);
    }
    puts(json_compact(verdict));
}

void narrate_spike(struct narrator *narrator, const char *id, const char *verdict) {
    g_autoptr(GError) error = NULL;
    if (narrator->json)
        print_json(id, verdict);
    else if (*verdict == '\0')
        printf("%s is stored, but not finalized yet\n", id);
    else if (show_snapshot(stdout, narrator->store, id, &error))
        putchar('\n');
    else
        log_warning("%s", error->message);
    fflush(stdout);
}

void narrate_notice(struct narrator *narrator, const char *text) {
    if (g_hash_table_size(narrator->notices) >= NOTICES_REMEMBERED_MAX)
        g_hash_table_remove_all(narrator->notices);
    if (text && g_hash_table_add(narrator->notices, g_strdup(text)))
        log_warning("%s", text);
}

void narrate_start(const char *subject, json_object *status) {
    const char *limits = json_get_text(status, "capture_limits");
    bool limited = limits && *limits;
    log_info("watching %s with %s capture%s%s", subject, json_get_text(status, "capture"),
             limited ? ": " : "", limited ? limits : "");
}

static void narrate_findings(struct narrator *narrator, json_object *status, bool is_final) {
    json_object *watch = health_first_watch(status);
    json_object *problems = json_get(watch, "problems", json_type_array);
    for (size_t i = 0; i < json_length(problems); i++)
        narrate_notice(narrator, json_object_get_string(json_object_array_get_idx(problems, i)));
    const char *silence = watch ? health_nothing_seen(watch) : NULL;
    if (!silence)
        return;
    /* A pause excuses silence, unless it has lasted from the start to the end. */
    if (g_strcmp0(json_get_text(watch, "state"), "paused") != 0 ||
        (is_final && health_starts_paused(watch)))
        log_warning("%s%s", is_final ? "" : "so far, ", silence);
}

void narrate_health(struct narrator *narrator, json_object *status) {
    narrate_findings(narrator, status, false);
}

void narrate_end(struct narrator *narrator, json_object *status) {
    narrate_findings(narrator, status, true);
    json_object *snapshots = json_get(status, "snapshots", json_type_object);
    if (json_get_number(snapshots, "failed") > 0)
        log_warning("%" PRIu64 " snapshots failed; the last: %s",
                    json_get_number(snapshots, "failed"), json_get_text(snapshots, "last_error"));

    json_object *watch = health_first_watch(status);
    uint64_t spikes = json_get_number(watch, "spikes");
    uint64_t suppressed = json_get_number(watch, "suppressed");
    uint64_t timed = health_spans_timed(watch);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%" PRIu64 " %s", spikes, spikes == 1 ? "spike" : "spikes");
    if (timed > 0)
        g_string_append_printf(line, " in %" PRIu64 " timed", timed);
    if (suppressed > 0)
        g_string_append_printf(line, ", %" PRIu64 " over the rate limit and not stored",
                               suppressed);
    if (spikes > suppressed)
        g_string_append_printf(line, "; see `spikectl list --store %s`", narrator->store);
    log_info("%s", line->str);
}
