#include "export/trace_events.h"

#include "common/text.h"

struct trace trace_begin(FILE *out, json_object *about) {
    fprintf(out, "{\"displayTimeUnit\":\"ms\",\"otherData\":%s,\"traceEvents\":[",
            json_compact(about));
    return (struct trace){.out = out};
}

void trace_end(struct trace *trace) {
    fputs("\n]}\n", trace->out);
}

static void set_name(json_object *object, const char *name) {
    g_autofree char *printable = text_printable(name);
    json_set_text(object, "name", printable);
}

static json_object *event_new(const char *phase, struct track track, const char *name,
                              uint64_t time_us) {
    json_object *event = json_object_new_object();
    json_set_text(event, "ph", phase);
    set_name(event, name);
    json_set_number(event, "pid", track.pid);
    json_set_number(event, "tid", track.tid);
    json_set_number(event, "ts", time_us);
    return event;
}

/* Takes the event. */
static void emit(struct trace *trace, json_object *event) {
    fprintf(trace->out, "%s\n%s", trace->events++ ? "," : "", json_compact(event));
    json_object_put(event);
}

void trace_name_process(struct trace *trace, uint64_t pid, const char *name) {
    json_object *event = event_new("M", (struct track){pid, pid}, "process_name", 0);
    set_name(json_set_object(event, "args"), name);
    emit(trace, event);
}

void trace_name_track(struct trace *trace, struct track track, const char *name, uint64_t rank) {
    json_object *naming = event_new("M", track, "thread_name", 0);
    set_name(json_set_object(naming, "args"), name);
    emit(trace, naming);
    json_object *ranking = event_new("M", track, "thread_sort_index", 0);
    json_set_number(json_set_object(ranking, "args"), "sort_index", rank);
    emit(trace, ranking);
}

void trace_slice(struct trace *trace, struct track track, struct slice slice,
                 json_object *arguments) {
    json_object *event = event_new("X", track, slice.name, slice.begin_us);
    json_set_number(event, "dur", slice.end_us - slice.begin_us);
    json_set_text(event, "cat", slice.category);
    if (arguments)
        json_object_object_add(event, "args", arguments);
    emit(trace, event);
}

void trace_instant(struct trace *trace, struct track track, const char *name, uint64_t time_us) {
    json_object *event = event_new("i", track, name, time_us);
    json_set_text(event, "cat", "note");
    json_set_text(event, "s", "t");
    emit(trace, event);
}

static void emit_flow_end(struct trace *trace, const char *phase, struct track track,
                          uint64_t time_us) {
    json_object *event = event_new(phase, track, "wake-up", time_us);
    json_set_text(event, "cat", "wake");
    json_set_number(event, "id", trace->flows);
    json_set_text(event, "bp", "e");
    emit(trace, event);
}

void trace_flow(struct trace *trace, struct track from, struct track to, uint64_t time_us) {
    trace->flows++;
    emit_flow_end(trace, "s", from, minus_or_zero(time_us, 1));
    emit_flow_end(trace, "f", to, time_us);
}
