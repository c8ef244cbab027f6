#include "client/health.h"

#include "contract/options.h"

uint64_t health_spans_timed(json_object *watch) {
    json_object *series = json_get(watch, "series", json_type_array);
    uint64_t count = 0;
    for (size_t i = 0; i < json_length(series); i++)
        count += json_get_number(json_object_array_get_idx(series, i), "count");
    return count;
}

static bool has_trigger(json_object *watch, enum trigger_kind kind) {
    json_object *given = json_get(watch, "options", json_type_array);
    AUTO(watch_options) options = watch_options_new();
    for (size_t i = 0; i < json_length(given); i++)
        watch_options_assign(options, json_object_get_string(json_object_array_get_idx(given, i)));
    watch_options_complete(options);

    for (guint i = 0; i < options->triggers->len; i++)
        if (((const struct trigger_spec *)options->triggers->pdata[i])->kind == kind)
            return true;
    return false;
}

const char *health_nothing_seen(json_object *watch) {
    if (health_spans_timed(watch) > 0 || json_get_number(watch, "spikes") > 0)
        return NULL;
    /* The scheduler's triggers need nothing of the program. */
    if (has_trigger(watch, TRIGGER_BLOCKED) || has_trigger(watch, TRIGGER_STARVED) ||
        has_trigger(watch, TRIGGER_BUSY))
        return NULL;
    if (has_trigger(watch, TRIGGER_FUNCTION) || has_trigger(watch, TRIGGER_USDT))
        return "no probe was hit; the function may be inlined or never called, so try its caller";
    if (has_trigger(watch, TRIGGER_LOOP))
        return "no turn of an event loop was seen; try --trigger function:SYMBOL or busy";
    if (has_trigger(watch, TRIGGER_TASK))
        return "no task marker was seen; check the glob, and that the program was started with "
               "INTEL_LIBITTNOTIFY64 set to libspiked.so";
    return "no frame marker was seen; add markers (spiked.h, or ITT with INTEL_LIBITTNOTIFY64 set "
           "to libspiked.so), or use --trigger loop, function:SYMBOL or busy";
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
