#include "watch/planner.h"

#include <string.h>

#include "common/clock.h"
#include "watch/counters.h"

#define SAMPLES_PER_THRESHOLD 10
/* Off the round numbers that programs run their loops at. */
#define FREQUENCY_MIN_HZ 99
#define FREQUENCY_AUTO_HZ 199
#define FREQUENCY_MAX_HZ 997
#define LATENESS_HOLD_NS SECOND_NS

static uint64_t frequency_of(const struct watch_options *options) {
    if (options->frequency_hz)
        return options->frequency_hz;
    if (options->threshold_ns == THRESHOLD_AUTO)
        return FREQUENCY_AUTO_HZ;
    uint64_t hz = SAMPLES_PER_THRESHOLD * SECOND_NS / options->threshold_ns;
    return CLAMP(hz, FREQUENCY_MIN_HZ + 1, FREQUENCY_MAX_HZ + 1) - 1;
}

bool plan_capture(struct recorder *recorder, GError **error) {
    struct capture_settings settings = {.detail = recorder->budget.detail};
    WATCH_FOREACH (watch, recorder, EVERY_WATCH) {
        if (watch->ended_ns)
            continue;
        settings.frequency_hz = MAX(settings.frequency_hz, frequency_of(watch->options));
        settings.triggers |= watch->triggers;
    }
    if (!settings.frequency_hz)
        settings.frequency_hz = FREQUENCY_MIN_HZ;
    if (settings.detail != DETAIL_FULL)
        settings.frequency_hz = MIN(settings.frequency_hz, FREQUENCY_MIN_HZ);
    if (memcmp(&settings, &recorder->settings, sizeof settings) == 0)
        return true;
    if (!recorder->capture->operations->configure(recorder->capture, &settings, error))
        return false;
    recorder->settings = settings;
    return true;
}

static uint32_t to_microseconds(uint64_t ns) {
    return (uint32_t)CLAMP(ns / MICROSECOND_NS, 1, UINT32_MAX);
}

/* Thresholds that are learned drift all the time. Being early is harmless; being late is not. */
static bool has_drifted(uint64_t planned, uint64_t wanted) {
    return wanted < planned - planned / 16 || wanted > planned + planned / 4;
}

void plan_watch(struct recorder *recorder, struct watch *watch) {
    bool has_changed = false;
    for (unsigned kind = 0; kind < TRIGGER_DUMP; kind++) {
        if (!watch_has_trigger(watch, kind))
            continue;
        uint64_t late_ns = series_lowest_threshold(watch->series, kind) / 2;
        if (!has_drifted(watch->late_ns[kind], late_ns))
            continue;
        watch->late_ns[kind] = late_ns;
        has_changed |= kind > TRIGGER_TASK;
    }
    if (has_changed)
        plan_processes(recorder, watch->bit);
}

static void merge_triggers(struct recorder *recorder, struct process_rules *rules) {
    for (unsigned kind = TRIGGER_FUNCTION; kind < TRIGGER_DUMP; kind++) {
        uint64_t asking = 0;
        uint64_t late_ns = UINT64_MAX;
        WATCH_FOREACH (watch, recorder, rules->watches) {
            if (watch_has_trigger(watch, kind)) {
                asking |= watch->bit;
                late_ns = MIN(late_ns, watch->late_ns[kind]);
            }
        }
        if (!asking)
            continue;
        rules->late_us[kind] = to_microseconds(late_ns);
        if (kind >= TRIGGER_LOOP)
            rules->counters[kind] = counters_find(recorder, asking, kind, trigger_kind_name(kind));
    }
}

static uint32_t flags_of(const struct watch *watch) {
    static const struct cpu_mask every_cpu;
    const struct watch_options *options = watch->options;
    return (watch->is_paused ? PROCESS_PAUSED | PROCESS_STARTS_PAUSED : 0U) |
           (watch->awaits_resume ? PROCESS_STARTS_PAUSED : 0U) |
           (options->threads->len ? PROCESS_CHOSEN_ONLY : 0U) |
           (options->stacks != STACKS_DWARF ? PROCESS_FRAME_POINTERS : 0U) |
           (options->stacks == STACKS_NONE ? PROCESS_NO_STACKS : 0U) |
           (memcmp(&options->cpus, &every_cpu, sizeof every_cpu) ? PROCESS_SOME_CPUS : 0U);
}

/* Each flag narrows what is collected, so it holds only if every watch has it. */
static void merge(struct recorder *recorder, const struct process *process,
                  struct process_plan *plan) {
    _Static_assert(sizeof plan->cpus == sizeof(struct cpu_mask), "one mask");
    memset(plan, 0, sizeof *plan);
    plan->rules.flags = UINT32_MAX;
    WATCH_FOREACH (watch, recorder, process->exited_ns ? 0 : process->watches) {
        const struct watch_options *options = watch->options;
        if (watch->ended_ns)
            continue;
        plan->rules.watches |= watch->bit;
        plan->inherited |= options->no_follow_children ? 0 : watch->bit;
        plan->rules.flags &= flags_of(watch);
        plan->rules.stack_bytes = MAX(plan->rules.stack_bytes, (uint32_t)options->stack_bytes);
        for (size_t i = 0; i < PLAN_CPU_WORDS; i++)
            plan->cpus[i] |= options->cpus.words[i];
    }
    plan->rules.state_address = process_marker_facts(process).state_address;
    merge_triggers(recorder, &plan->rules);
}

bool plan_process(struct recorder *recorder, struct process *process, GError **error) {
    struct process_plan plan;
    merge(recorder, process, &plan);
    if (memcmp((const char *)&plan, (const char *)&process->plan, sizeof plan) == 0)
        return true;
    struct capture *capture = recorder->capture;
    if (!capture->operations->set_process(capture, process->pid, plan.rules.watches ? &plan : NULL,
                                          error))
        return false;
    memcpy(&process->plan, &plan, sizeof plan);
    return true;
}

void plan_processes(struct recorder *recorder, uint64_t watches) {
    TABLE_FOREACH (struct process, process, recorder->processes)
        if ((process->watches & watches) && !process->exited_ns)
            plan_process(recorder, process, NULL);
}

static void set_plan(struct recorder *recorder, const struct process *process,
                     struct thread *thread, struct thread_plan plan) {
    static const struct thread_plan nothing;
    if (thread->exited_ns || memcmp(&plan, &thread->plan, sizeof plan) == 0)
        return;
    thread->plan = plan;
    recorder->capture->operations->set_thread(recorder->capture, process->pid, thread->tid,
                                              memcmp(&plan, &nothing, sizeof plan) ? &plan : NULL);
}

void plan_thread(struct recorder *recorder, const struct process *process, struct thread *thread) {
    thread->chosen_by = 0;
    WATCH_FOREACH (watch, recorder, process->watches)
        thread->chosen_by |= watch_chooses(watch, thread) ? watch->bit : 0;
    thread->is_in_focus |= thread->chosen_by != 0;

    struct thread_plan plan = process->watches ? thread->plan : (struct thread_plan){0};
    plan.flags = (plan.flags & PLAN_FOCUS) | (thread->chosen_by ? PLAN_CHOSEN : 0U);
    set_plan(recorder, process, thread, plan);
}

/* The source cannot tell names apart, so it gets the highest threshold in use. Polling covers the
 * others. */
static uint32_t choose_lateness(struct thread *thread, uint32_t late_us, uint64_t now_ns) {
    uint32_t planned_us = thread->plan.late_us;
    bool differs = has_drifted(planned_us, late_us);
    if (differs && late_us < planned_us && now_ns < thread->late_seen_ns + LATENESS_HOLD_NS)
        return planned_us;
    thread->late_seen_ns = now_ns;
    return differs ? late_us : planned_us;
}

void plan_marked_thread(struct recorder *recorder, const struct process *process,
                        struct thread *thread, enum trigger_kind trigger, uint64_t late_ns) {
    thread->is_in_focus = true;
    struct thread_plan plan = thread->plan;
    plan.flags |= PLAN_FOCUS;
    /* The source can check one span, and a frame encloses tasks. */
    bool checks_frames = plan.begin_address && plan.begin_address == thread->frame_begin_address;
    if (late_ns && (trigger == TRIGGER_FRAME || !checks_frames)) {
        plan.begin_address =
            trigger == TRIGGER_FRAME ? thread->frame_begin_address : thread->task_begin_address;
        plan.late_us = choose_lateness(thread, to_microseconds(late_ns), recorder->now_ns);
    }
    set_plan(recorder, process, thread, plan);
}

void plan_unmarked_thread(struct recorder *recorder, const struct process *process,
                          struct thread *thread) {
    set_plan(recorder, process, thread,
             (struct thread_plan){.flags = thread->plan.flags & PLAN_CHOSEN});
}

void plan_muting(struct recorder *recorder, const struct process *process, struct thread *thread,
                 uint64_t muted_address) {
    struct thread_plan plan = thread->plan;
    plan.muted_address = muted_address;
    set_plan(recorder, process, thread, plan);
}
