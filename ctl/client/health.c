#include "client/health.h"

#include "contract/options.h"

json_object *health_first_watch(json_object *status) {
    json_object *watches = json_get(status, "watches", json_type_array);
    return json_length(watches) > 0 ? json_object_array_get_idx(watches, 0) : NULL;
}

uint64_t health_spans_timed(json_object *watch) {
    json_object *series = json_get(watch, "series", json_type_array);
    uint64_t count = 0;
    for (size_t i = 0; i < json_length(series); i++)
        count += json_get_number(json_object_array_get_idx(series, i), "count");
    return count;
}

static struct watch_options *options_of(json_object *watch) {
    json_object *given = json_get(watch, "options", json_type_array);
    struct watch_options *options = watch_options_new();
    for (size_t i = 0; i < json_length(given); i++)
        watch_options_assign(options, json_object_get_string(json_object_array_get_idx(given, i)));
    watch_options_complete(options);
    return options;
}

bool health_starts_paused(json_object *watch) {
    AUTO(watch_options) options = options_of(watch);
    return options->start_paused;
}

static bool has_trigger(json_object *watch, enum trigger_kind kind) {
    AUTO(watch_options) options = options_of(watch);
    for (guint i = 0; i < options->triggers->len; i++)
        if (((const struct trigger_spec *)options->triggers->pdata[i])->kind == kind)
            return true;
    return false;
}

static bool has_probe(json_object *watch) {
    return has_trigger(watch, TRIGGER_FUNCTION) || has_trigger(watch, TRIGGER_USDT);
}

static bool has_problems(json_object *watch) {
    return json_length(json_get(watch, "problems", json_type_array)) > 0;
}

static bool has_seen_nothing(json_object *watch) {
    return health_spans_timed(watch) == 0 && json_get_number(watch, "spikes") == 0;
}

bool health_probe_failed(json_object *watch) {
    return has_seen_nothing(watch) && has_probe(watch) && has_problems(watch);
}

/* Where the daemon lists a problem, it knows the remedy better. */
#define FINDING(finding, remedy) (has_problems(watch) ? (finding) : (finding "; " remedy))

const char *health_nothing_seen(json_object *watch) {
    /* The scheduler's triggers need nothing of the program. */
    if (!has_seen_nothing(watch) || has_trigger(watch, TRIGGER_BLOCKED) ||
        has_trigger(watch, TRIGGER_STARVED) || has_trigger(watch, TRIGGER_BUSY))
        return NULL;
    if (health_starts_paused(watch))
        return FINDING("nothing was timed",
                       "under --start-paused, check that the program resumes collection");
    if (has_probe(watch))
        return FINDING("no probe was hit",
                       "the function may be inlined or never called, so try its caller");
    if (has_trigger(watch, TRIGGER_LOOP))
        return FINDING("no turn of an event loop was seen",
                       "if the program is not just idle, try --trigger function:SYMBOL or busy");
    if (has_trigger(watch, TRIGGER_TASK))
        return FINDING("no task marker was seen",
                       "check the glob, or add tasks with spiked.h or ITT");
    return FINDING("no frame marker was seen",
                   "add markers with spiked.h or ITT, or use --trigger loop, "
                   "function:SYMBOL or busy");
}

const char *health_blindness(json_object *watch) {
    const char *state = json_get_text(watch, "state");
    if (g_strcmp0(state, "waiting") == 0)
        return "no process matches; it starts when one does";
    if (g_strcmp0(state, "paused") == 0)
        return "it is paused; `spikectl resume` continues";
    if (g_strcmp0(state, "ended") == 0)
        return "its process has exited, or its --duration is over";
    if (g_strcmp0(state, "failed") == 0)
        return "it could not start; mend that, then `spikectl reload`";
    return health_nothing_seen(watch);
}
