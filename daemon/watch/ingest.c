#include "watch/ingest.h"

#include <string.h>

#include "common/record.h"
#include "watch/judge.h"
#include "watch/module_filter.h"
#include "watch/planner.h"
#include "watch/probes.h"
#include "watch/roster.h"

static enum lane_kind lane_of(const struct thread *thread, const struct record *record) {
    bool is_task = record->type == RECORD_SPAN &&
                   ((const struct record_span *)record)->trigger == TRIGGER_TASK;
    if (is_task || record->type == RECORD_NOTE || record->type == RECORD_STITCH)
        return LANE_DETAIL;
    return thread && thread->is_in_focus ? LANE_FOCUS : LANE_CONTEXT;
}

void ingest_store(struct recorder *recorder, const struct process *process,
                  const struct thread *thread, const struct record *record) {
    ring_add(recorder->ring, record, lane_of(thread, record), process->watches);
}

static bool is_filtered(struct recorder *recorder, struct process *process,
                        const struct record *record) {
    const struct user_stack *stack = record_user_stack(record);
    bool has_one_watch = (process->watches & (process->watches - 1)) == 0;
    if (!stack || !has_one_watch || (record->type != RECORD_SAMPLE && record->type != RECORD_WAIT))
        return false;
    return module_filter_rejects(recorder->watches[__builtin_ctzll(process->watches)], process,
                                 stack);
}

/* The record stays, since it accounts for the thread's time. */
static void store_filtered(struct recorder *recorder, const struct process *process,
                           const struct thread *thread, const struct record *record) {
    size_t size = record_size_without_user_stack(record);
    g_autofree struct record *copy = g_memdup2(record, size);
    copy->size = (uint32_t)size;
    ((struct record_stacks *)(copy + 1))->user = 0;
    if (copy->type == RECORD_SAMPLE)
        ((struct record_sample *)copy)->flags |= SAMPLE_FILTERED;
    else
        ((struct record_wait *)copy)->flags |= WAIT_FILTERED;
    ingest_store(recorder, process, thread, copy);
}

static void take_span(struct recorder *recorder, struct process *process, struct thread *thread,
                      const struct record_span *span) {
    const struct counter *counter = recorder->counters[span->probe % COUNTERS_MAX];
    if (!thread || !counter || counter->trigger != span->trigger || (span->flags & SPAN_ABANDONED))
        return;
    union {
        struct record_span span;
        char room[sizeof(struct record_span) + MARKER_NAME_SIZE];
    } named = {0};
    named.span = *span;
    named.span.probe = 0;
    char *name = named.room + sizeof *span;
    g_strlcpy(name, counter->name, MARKER_NAME_SIZE);
    named.span.head.size = (uint32_t)padded_size(sizeof *span + strlen(name) + 1);

    thread->is_in_focus |= span->trigger <= TRIGGER_LOOP;
    if (!(span->flags & SPAN_OPEN))
        ingest_store(recorder, process, thread, &named.span.head);
    WATCH_FOREACH (watch, recorder, counter->watches & process->watches)
        judge_timed_span(recorder, watch, process, thread, &named.span);
}

static void take_thread(struct recorder *recorder, struct process *process,
                        const struct record_thread *record) {
    plan_thread(recorder, process, process_note_thread(process, record));
    /* A forked process has no other threads. */
    process->is_surveyed |= record->head.tid == process->pid && (record->flags & THREAD_IS_NEW);
}

static void take_rename(struct recorder *recorder, struct process *process, struct thread *thread,
                        const struct record_rename *record) {
    if (!thread || strncmp(thread->name, record->name, sizeof thread->name) == 0) {
        process->wants_search = true;
        return;
    }
    memcpy(thread->name, record->name, sizeof thread->name - 1);
    if (thread->tid == process->pid)
        memcpy(process->identity.name, thread->name, sizeof thread->name);
    plan_thread(recorder, process, thread);
}

static void take_exec(struct recorder *recorder, struct process *process, uint64_t time_ns) {
    process->programs++;
    mappings_end_others(&process->mappings, NULL, time_ns);
    process->has_listed_mappings = true;
    process->stale_channels = process->channels->len;
    process->wants_search = true;
    g_clear_pointer(&process->perf_map, held_file_unref);
    probes_forget_process(recorder, process);
}

static void take_for_process(struct recorder *recorder, struct process *process,
                             const struct record *record) {
    struct thread *thread = process_thread(process, record->tid);
    if (record->type == RECORD_SPAN) {
        take_span(recorder, process, thread, (const struct record_span *)record);
    } else if (record->type == RECORD_THREAD) {
        take_thread(recorder, process, (const struct record_thread *)record);
    } else if (record->type == RECORD_RENAME) {
        take_rename(recorder, process, thread, (const struct record_rename *)record);
    } else if (record->type == RECORD_EXEC) {
        take_exec(recorder, process, record->time_ns);
    } else if (record->type == RECORD_MAPPING) {
        struct region *region = mappings_add(&process->mappings, (const void *)record);
        if (region)
            fetch_region(recorder->fetcher, process, region, record->time_ns);
    } else if (record->type == RECORD_REMAP) {
        fetch_mappings(recorder->fetcher, process, record->time_ns);
    } else if (record->type == RECORD_CALLER) {
        probes_note_caller(recorder, process, (const struct record_caller *)record);
    } else if (is_filtered(recorder, process, record)) {
        store_filtered(recorder, process, thread, record);
    } else {
        ingest_store(recorder, process, thread, record);
        if (record->type == RECORD_EXIT && thread)
            roster_note_exit(recorder, process, thread, record->time_ns);
    }
}

static void take_fork(struct recorder *recorder, const struct record_fork *record) {
    uint32_t parent_pid = (uint32_t)record->parent_pid;
    uint64_t time_ns = record->head.time_ns;
    struct process *child = roster_note_fork(recorder, parent_pid, record->head.pid, time_ns);
    const struct process *parent = process_find(recorder->processes, parent_pid);
    if (child && parent && child->mappings.list->len == 0)
        mappings_inherit(&child->mappings, &parent->mappings, time_ns);
    else if (parent && !child)
        roster_reconsider(recorder, record->head.pid, time_ns);
}

void ingest_record(void *user, const struct record *record) {
    struct recorder *recorder = user;
    const struct record_thread *thread = (const struct record_thread *)record;
    if (record->type == RECORD_OCCUPANT) {
        ring_add(recorder->ring, record, LANE_CONTEXT, EVERY_WATCH);
        return;
    }
    if (record->type == RECORD_FORK) {
        take_fork(recorder, (const struct record_fork *)record);
        return;
    }
    if (record->type == RECORD_THREAD && (thread->flags & THREAD_IS_NEW) &&
        record->pid == record->tid &&
        !roster_note_fork(recorder, thread->parent_pid, record->pid, record->time_ns))
        recorder->capture->operations->set_process(recorder->capture, record->pid, NULL, NULL);

    struct process *process = process_find(recorder->processes, record->pid);
    if (process && process->watches && record->time_ns >= process->since_ns)
        take_for_process(recorder, process, record);
    if (record->type == RECORD_EXEC ||
        (record->type == RECORD_RENAME && record->pid == record->tid))
        roster_reconsider(recorder, record->pid, record->time_ns);
}
