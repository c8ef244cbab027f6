#include "render/verdict_json.h"

#include <inttypes.h>
#include <stdio.h>

#include "explain/caveats.h"
#include "explain/kernel_names.h"
#include "render/wording.h"
#include "snapshot/summary.h"

static void add_frame(json_object *frames, const struct frame *frame) {
    char offset[24];
    snprintf(offset, sizeof offset, "0x%" PRIx64, frame->offset);
    json_object *json = json_append_object(frames);
    json_set_text(json, "function", frame->function);
    json_set_text(json, "module", frame->module);
    json_set_text(json, "offset", offset);
    json_set_text(json, "file", frame->file);
    json_set_known_number(json, "line", frame->line);
    json_set_bool(json, "inlined", frame->inlined);
    json_set_bool(json, "guessed", frame->guessed);
    json_set_bool(json, "stitched", frame->stitched);
}

static void set_stack(json_object *json, const struct stack *stack) {
    json_object *frames = json_set_array(json, "stack");
    for (size_t i = 0; stack && i < stack->depth; i++)
        add_frame(frames, stack->frames[i]);
    json_set_bool(json, "stack_complete", stack && stack->end == STACK_COMPLETE);
    json_set_text(json, "stack_cut", stack ? stack_end_explanation(stack->end) : NULL);
}

static void set_kernel_stack(json_object *json, const struct snapshot *snapshot,
                             const struct record *record) {
    json_object *frames = json_set_array(json, "kernel_stack");
    size_t count = record ? record_stacks(record)->kernel_frames : 0;
    for (size_t i = record ? kernel_stack_begin(snapshot, record) : 0; i < count; i++) {
        const struct kernel_symbol *symbol = snapshot_kernel_frame(snapshot, record, i);
        json_object *frame = json_append_object(frames);
        json_set_text(frame, "function", symbol && *symbol->name ? symbol->name : NULL);
        json_set_text(frame, "module", symbol && *symbol->module ? symbol->module : NULL);
    }
}

static void set_evidence(json_object *json, const struct verdict *verdict,
                         const struct finding *finding) {
    json_set_number(json, "waits", finding->waits);
    json_set_text(json, "syscall", finding->syscall);
    set_stack(json, finding->stack);
    set_kernel_stack(json, verdict->snapshot, finding->evidence);
}

static void set_states(json_object *json, const uint64_t *state_ns) {
    for (unsigned i = 1; i <= THREAD_STATES; i++) {
        enum thread_state state = i % THREAD_STATES; /* unknown last */
        g_autofree char *key = g_strconcat(thread_state_name(state), "_ns", NULL);
        json_set_number(json, key, state_ns[state]);
    }
}

static void set_time(json_object *json, const struct profile *profile) {
    set_states(json_set_object(json, "time"), profile->state_ns);
    json_object *causes = json_set_object(json, "causes_ns");
    for (enum cause cause = 0; cause < CAUSES; cause++)
        if (profile->cause_ns[cause] > 0)
            json_set_number(causes, cause_name(cause), profile->cause_ns[cause]);
}

static void add_link(json_object *chain, const struct verdict *verdict, const struct link *link) {
    const char *process = history_process_name(verdict->history, link->pid);
    json_object *json = json_append_object(chain);
    json_set_number(json, "pid", link->pid);
    json_set_number(json, "tid", link->tid);
    json_set_text(json, "thread", link->thread);
    json_set_text(json, "process", !process && link->pid == link->tid ? link->thread : process);
    json_set_text(json, "cgroup", link->cgroup);
    json_set_bool(json, "watched", link->timeline != NULL);
    json_set_text(json, "relation", relation_name(link->relation));
    json_set_number(json, "waited_ns", link->blamed_ns);
    json_set_number(json, "others", link->rivals);
    json_set_text(json, "cause", cause_name(link->finding.cause));
    json_set_number(json, "duration_ns", link->finding.ns);
    set_evidence(json, verdict, &link->finding);
}

/* The threads of the cycle itself, each waiting for the next and the last for the first. */
static void set_deadlock(json_object *json, const struct verdict *verdict) {
    json_object *cycle = json_set_array(json, "deadlock");
    bool in_cycle = false;
    for (guint i = 0; verdict->deadlock_tid && i <= verdict->chain->len; i++) {
        uint32_t tid = i == 0 ? verdict->history->slow->tid : link_at(verdict->chain, i - 1)->tid;
        in_cycle = in_cycle || tid == verdict->deadlock_tid;
        if (in_cycle)
            json_object_array_add(cycle, json_object_new_uint64(tid));
    }
}

static void add_differences(json_object *array, const GArray *differences) {
    for (guint i = 0; i < differences->len; i++) {
        const struct difference *difference = &g_array_index(differences, struct difference, i);
        json_object *json = json_append_object(array);
        json_set_text(json, "name", difference->name);
        json_set_text(json, "module", difference->module);
        json_set_text(json, "branch", difference->branch);
        json_set_number(json, "extra_ns", difference->spike_ns - difference->usual_ns);
        json_set_number(json, "usual_ns", difference->usual_ns);
    }
}

static void set_context(json_object *json, const struct verdict *verdict) {
    static const char *const kinds[] = {
        [NOTE_METADATA] = "metadata", [NOTE_COUNTER] = "counter", [NOTE_MARKER] = "marker"};
    json_object *contrast = json_set_object(json, "contrast");
    json_set_number(contrast, "ordinary_frames", verdict->ordinary_frames);
    add_differences(json_set_array(contrast, "functions"), verdict->functions);
    add_differences(json_set_array(contrast, "tasks"), verdict->tasks);

    json_object *notes = json_set_array(json, "notes");
    for (guint i = 0; i < verdict->notes->len; i++) {
        const struct note *note = &g_array_index(verdict->notes, struct note, i);
        json_object *entry = json_append_object(notes);
        json_set_text(entry, "kind", kinds[note->kind]);
        json_set_text(entry, "name", note->name);
        json_set_text(entry, "value", note->value);
    }
}

static void set_roster(json_object *json, const struct verdict *verdict) {
    AUTO(roster) roster = roster_new(verdict);
    json_object *threads = json_set_array(json, "threads");
    for (guint i = 0; i < roster->active->len; i++) {
        const struct activity *activity = &g_array_index(roster->active, struct activity, i);
        json_object *entry = json_append_object(threads);
        json_set_number(entry, "pid", activity->thread->pid);
        json_set_number(entry, "tid", activity->thread->tid);
        json_set_text(entry, "thread", activity->thread->name);
        json_set_text(entry, "cause", cause_name(activity->finding.cause));
        set_time(entry, activity->profile);
        set_evidence(entry, verdict, &activity->finding);
    }

    json_object *idle = json_set_array(json, "idle_threads");
    for (guint i = 0; i < roster->idle->len; i++) {
        const struct idlers *group = &g_array_index(roster->idle, struct idlers, i);
        json_object *entry = json_append_object(idle);
        json_set_number(entry, "count", group->count);
        set_stack(entry, group->stack);
    }
}

static void set_spike(json_object *json, const struct verdict *verdict) {
    const struct window_info *info = verdict->snapshot->info;
    const struct timeline *slow = verdict->history->slow;
    json_set_text(json, "id", info->id);
    json_set_text(json, "watch", info->watch);
    json_set_text(json, "trigger", trigger_kind_name(info->trigger));
    json_set_text(json, "name", info->name);
    json_set_timestamp(json, "started", info->started_ns);
    json_set_text(json, "host", info->host);
    json_set_text(json, "process", info->process);
    json_set_number(json, "pid", slow->pid);
    json_set_number(json, "tid", slow->tid);
    json_set_text(json, "thread", slow->name);
    json_set_number(json, "duration_ns", interval_ns(verdict->when));
    json_set_known_number(json, "threshold_ns", info->threshold_ns);
    json_set_known_number(json, "typical_ns", info->typical_ns);
    json_set_bool(json, "ongoing", info->ongoing);
    json_set_bool(json, "at_least", info->at_least);
}

json_object *verdict_to_json(const struct verdict *verdict) {
    const struct window_info *info = verdict->snapshot->info;
    json_object *json = json_object_new_object();
    set_spike(json, verdict);
    json_set_text(json, "cause", cause_name(verdict->finding.cause));
    json_set_text(json, "summary", verdict->summary);
    json_set_text(json, "advice", wording_advice(verdict));
    json_set_text(json, "signature", verdict->signature);
    set_time(json, verdict->profile);
    set_evidence(json, verdict, &verdict->finding);

    json_object *chain = json_set_array(json, "chain");
    for (guint i = 0; i < verdict->chain->len; i++)
        add_link(chain, verdict, link_at(verdict->chain, i));
    set_deadlock(json, verdict);
    set_context(json, verdict);
    if (info->trigger == TRIGGER_DUMP)
        set_roster(json, verdict);

    json_set_text(json, "capture", info->capture);
    json_set_text(json, "capture_limits", info->capture_limits);
    json_set_number(json, "lost_records", info->lost_records);
    json_set_bool(json, "uncertain", verdict->uncertain);
    json_object *warnings = json_set_array(json, "warnings");
    for (guint i = 0; i < verdict->caveats->len; i++)
        json_object_array_add(warnings, json_text(verdict->caveats->pdata[i]));
    return json;
}

void verdict_json_add_groups(json_object *json, const GPtrArray *rows) {
    json_object *groups = json_set_array(json, "groups");
    for (guint i = 0; i < rows->len; i++) {
        const struct breakdown_row *row = rows->pdata[i];
        json_object *entry = json_append_object(groups);
        json_set_text(entry, "name", row->name);
        json_set_known_number(entry, "tid", row->tid);
        json_set_number(entry, "duration_ns", row->total_ns);
        set_states(json_set_object(entry, "time"), row->state_ns);
    }
}
