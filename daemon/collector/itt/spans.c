/* ITT's frames, tasks, regions and events. */
#include "collector/frames.h"
#include "collector/itt/objects.h"
#include "collector/tasks.h"
#include "common/clock.h"

static void begin_frame(struct itt_domain *domain, const struct itt_id *id) {
    uint64_t now_ns = monotonic_ns();
    struct name *name = itt_domain_name(domain);
    if (!atomic_load_explicit(&name->ended_as_frame, memory_order_relaxed))
        frame_take_over(name);
    frame_begin(name, itt_id_word(id), now_ns);
}

static void end_frame(struct itt_domain *domain, const struct itt_id *id) {
    uint64_t now_ns = monotonic_ns();
    frame_end(itt_domain_name(domain), itt_id_word(id), now_ns);
}

static void submit_frame(struct itt_domain *domain, const struct itt_id *id UNUSED,
                         uint64_t begin_ns, uint64_t end_ns) {
    frame_submit(itt_domain_name(domain), begin_ns, end_ns);
}

static void begin_legacy_frame(struct itt_domain *domain) {
    begin_frame(domain, NULL);
}

static void end_legacy_frame(struct itt_domain *domain) {
    end_frame(domain, NULL);
}

static void begin_task(struct itt_domain *domain UNUSED, struct itt_id id UNUSED,
                       struct itt_id parent UNUSED, struct itt_label *label) {
    task_push(itt_name(label), TASK_NOW);
}

static void begin_function_task(struct itt_domain *domain UNUSED, struct itt_id id UNUSED,
                                struct itt_id parent UNUSED, const void *function) {
    task_push(itt_name_of_function(function), TASK_NOW);
}

static void end_task(struct itt_domain *domain UNUSED) {
    task_pop(TASK_NOW);
}

static void begin_overlapped(struct itt_domain *domain, struct itt_id id,
                             struct itt_id parent UNUSED, struct itt_label *label) {
    task_begin_loose(SPAN_OF_TASK, itt_id_in(domain, &id), itt_name(label), TASK_NOW);
}

static void end_overlapped(struct itt_domain *domain, struct itt_id id) {
    task_end_loose(SPAN_OF_TASK, itt_id_in(domain, &id), TASK_NOW);
}

static void begin_region(struct itt_domain *domain, struct itt_id id, struct itt_id parent UNUSED,
                         struct itt_label *label) {
    task_begin_loose(SPAN_OF_REGION, itt_id_in(domain, &id), itt_name(label), TASK_NOW);
}

static void end_region(struct itt_domain *domain, struct itt_id id) {
    task_end_loose(SPAN_OF_REGION, itt_id_in(domain, &id), TASK_NOW);
}

static int create_event(const char *text, int length) {
    return (int)name_index(name_of_bytes(text, length > 0 ? (size_t)length : SIZE_MAX));
}

static bool is_event(int event) {
    return event > 0 && event < NAMES_MAX && names[event].text;
}

static int start_event(int event) {
    if (is_event(event))
        task_start_event(&names[event]);
    return 0;
}

static int end_event(int event) {
    if (is_event(event))
        task_end_event(&names[event]);
    return 0;
}

const struct itt_function itt_span_functions[] = {
    ITT_FUNCTION("frame_begin_v3", begin_frame),
    ITT_FUNCTION("frame_end_v3", end_frame),
    ITT_FUNCTION("frame_submit_v3", submit_frame),
    ITT_FUNCTION("get_timestamp", monotonic_ns),
    ITT_FUNCTION("frame_create", itt_domain_create),
    ITT_FUNCTION("frame_begin", begin_legacy_frame),
    ITT_FUNCTION("frame_end", end_legacy_frame),
    ITT_FUNCTION("task_begin", begin_task),
    ITT_FUNCTION("task_begin_fn", begin_function_task),
    ITT_FUNCTION("task_end", end_task),
    ITT_FUNCTION("task_begin_overlapped", begin_overlapped),
    ITT_FUNCTION("task_end_overlapped", end_overlapped),
    ITT_FUNCTION("region_begin", begin_region),
    ITT_FUNCTION("region_end", end_region),
    ITT_FUNCTION("event_create", create_event),
    ITT_FUNCTION("event_start", start_event),
    ITT_FUNCTION("event_end", end_event),
    {0},
};
