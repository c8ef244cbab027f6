/* The verbs of script.c, as ITT calls. OLD_ITT leaves out what release 3.23 lacks. */
#define INTEL_ITTNOTIFY_API_PRIVATE
#include <ittnotify.h>
#ifndef OLD_ITT
#include <advisor-annotate.h>
#include <jitprofiling.h>
#include <legacy/ittnotify.h>
#endif
#ifdef SPIKED_CONNECT_ITT
#include <spiked.h>
#endif

#include "markers/script.h"

static __itt_domain *domain;
static __itt_counter early_counter;

/* As in most programs, these are made before the collector is loaded. */
__attribute__((constructor)) static void make_early_objects(void) {
    domain = __itt_domain_create("early");
    early_counter = __itt_counter_create_typed("level", "early", __itt_metadata_s32);
}

static bool mark_frame(struct command command, __itt_id id) {
    __itt_id *given_id = *command.second ? &id : NULL;
    __itt_domain *named = __itt_domain_create(command.first);
    if (is(command, "begin"))
        __itt_frame_begin_v3(named, given_id);
    else if (is(command, "end"))
        __itt_frame_end_v3(named, given_id);
    else if (is(command, "early-frame")) {
        __itt_frame_begin_v3(domain, NULL);
        __itt_frame_end_v3(domain, NULL);
    } else if (is(command, "submit")) {
        __itt_timestamp begin = __itt_get_timestamp();
        sleep_ms((unsigned)number(command.second));
        __itt_frame_submit_v3(named, NULL, begin, __itt_timestamp_none);
    } else if (is(command, "switch-off") && named)
        named->flags = 0;
    else
        return false;
    return true;
}

/* A clock in milliseconds, which read 5000 when it was asked. */
static void describe_clock(__itt_clock_info *info, void *unused) {
    (void)unused;
    *info = (__itt_clock_info){.clock_freq = 1000, .clock_base = 5000};
}

static bool mark_task(struct command command, __itt_id id, __itt_string_handle *name) {
    if (is(command, "task"))
        __itt_task_begin(domain, __itt_null, __itt_null, name);
    else if (is(command, "task-fn"))
        __itt_task_begin_fn(domain, __itt_null, __itt_null, (void *)0xabc0);
    else if (is(command, "task-end"))
        __itt_task_end(domain);
    else if (is(command, "overlap"))
        __itt_task_begin_overlapped(domain, id, __itt_null, name);
    else if (is(command, "overlap-end"))
        __itt_task_end_overlapped(domain, id);
    else if (is(command, "region"))
        __itt_region_begin(domain, id, __itt_null, name);
    else if (is(command, "region-end"))
        __itt_region_end(domain, id);
    else if (is(command, "event"))
        __itt_event_start(__itt_event_create(command.first, (int)strlen(command.first)));
    else if (is(command, "event-end"))
        __itt_event_end(__itt_event_create(command.first, (int)strlen(command.first)));
    else if (is(command, "own-clock")) {
        __itt_clock_domain *clock = __itt_clock_domain_create(describe_clock, NULL);
        __itt_clock_domain_reset();
        __itt_task_begin_ex(domain, clock, 4000, __itt_null, __itt_null, name);
        __itt_task_end_ex(domain, clock, 4250);
        __itt_task_begin_overlapped_ex(domain, clock, 4500, id, __itt_null, name);
        __itt_task_end_overlapped_ex(domain, clock, 4600, id);
    } else
        return false;
    return true;
}

static bool add_note(struct command command, __itt_string_handle *name) {
    int64_t integer = number(command.second);
    int32_t level = (int32_t)integer;
    double real = strtod(command.second, NULL);
    uint16_t list[] = {10001, 10002, 10003, 10004, 10005, 10006, 10007, 10008};
    if (is(command, "int"))
        __itt_metadata_add(domain, __itt_null, name, __itt_metadata_s64, 1, &integer);
    else if (is(command, "real"))
        __itt_metadata_add_with_scope(domain, __itt_scope_task, name, __itt_metadata_double, 1,
                                      &real);
    else if (is(command, "list"))
        __itt_metadata_add(domain, __itt_null, name, __itt_metadata_u16, (size_t)integer, list);
    else if (is(command, "text"))
        __itt_metadata_str_add(domain, __itt_null, name, command.second, (size_t)-1);
    else if (is(command, "marker"))
        __itt_marker(domain, __itt_null, name, __itt_scope_track);
    else if (is(command, "count"))
        __itt_counter_inc_delta(__itt_counter_create(command.first, "early"), (uint64_t)integer);
    else if (is(command, "uncount"))
        __itt_counter_dec_v3(domain, name);
    else if (is(command, "set-early"))
        __itt_counter_set_value(early_counter, &level);
    else
        return false;
    return true;
}

static bool control(struct command command) {
    if (is(command, "name"))
        __itt_thread_set_name(command.first);
    else if (is(command, "pause"))
        __itt_pause();
    else if (is(command, "resume"))
        __itt_resume();
    else if (is(command, "detach"))
        __itt_detach();
    else if (is(command, "ignore"))
        __itt_thread_ignore();
    else
        return false;
    return true;
}

#ifndef OLD_ITT
static bool call_newer(struct command command) {
    iJIT_Method_Load method = {.method_id = 1000,
                               .method_name = (char *)command.first,
                               .method_load_address = (void *)0x7000,
                               .method_size = 64};
    if (is(command, "legacy-begin"))
        __itt_frame_begin(__itt_frame_create(command.first));
    else if (is(command, "legacy-end"))
        __itt_frame_end(__itt_frame_create(command.first));
    else if (is(command, "format"))
        __itt_formatted_metadata_add(domain, __itt_string_handle_create(command.second), "a.png", 7,
                                     0.5);
    else if (is(command, "pause-scope"))
        __itt_pause_scoped((__itt_collection_scope)number(command.first));
    else if (is(command, "resume-scope"))
        __itt_resume_scoped((__itt_collection_scope)number(command.first));
    else if (is(command, "jit"))
        iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &method);
    else
        return false;
    return true;
}

static bool annotate(struct command command) {
    if (is(command, "push")) {
        ANNOTATE_DISABLE_COLLECTION_PUSH;
    } else if (is(command, "push-observation")) {
        ANNOTATE_DISABLE_OBSERVATION_PUSH;
    } else if (is(command, "pop")) {
        ANNOTATE_DISABLE_COLLECTION_POP;
    } else {
        return false;
    }
    return true;
}
#endif

bool call_marker(struct command command) {
    __itt_id id = __itt_id_make(NULL, (unsigned long long)number(command.second));
    __itt_string_handle *name = __itt_string_handle_create(command.first);
#ifndef OLD_ITT
    if (call_newer(command) || annotate(command))
        return true;
#endif
    return control(command) || mark_frame(command, id) || mark_task(command, id, name) ||
           add_note(command, name);
}
