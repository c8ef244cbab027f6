#include "watch/markers.h"

#include <string.h>

#include "common/clock.h"
#include "watch/ingest.h"
#include "watch/judge.h"
#include "watch/planner.h"

#define MARKER_THREAD_NAME_LENGTH 63

struct reading {
    struct recorder *recorder;
    struct process *process;
    bool stitches;
    uint64_t collecting_since_ns; /* UINT64_MAX while no watch is */
};

static struct thread *localize(const struct process *process, struct record *record) {
    struct thread *thread = process_thread_by_inner_id(process, record->tid);
    record->pid = process->pid;
    record->tid = thread ? thread->tid : 0;
    return thread;
}

static void take_record(void *user, struct record *record) {
    struct reading *reading = user;
    struct process *process = reading->process;
    struct thread *thread = localize(process, record);
    if (!thread || (record->type == RECORD_STITCH && !reading->stitches))
        return;

    const struct record_span *span = (const struct record_span *)record;
    bool is_span = record->type == RECORD_SPAN;
    if (is_span)
        judge_marked_span(reading->recorder, process, thread, span);
    bool is_history = !is_span || (span->trigger != TRIGGER_DUMP && !(span->flags & SPAN_OPEN));
    if (is_history && record->time_ns >= reading->collecting_since_ns)
        ingest_store(reading->recorder, process, thread, record);
}

static bool take_slot(void *user, const struct marker_slot *slot) {
    struct reading *reading = user;
    struct thread *thread = process_thread_by_inner_id(reading->process, slot->inner_tid);
    struct capture *capture = reading->recorder->capture;
    if (!thread && capture->operations->seek_thread)
        capture->operations->seek_thread(capture, reading->process->pid, slot->inner_tid);
    if (!thread)
        return false;
    thread->frame_begin_address = slot->frame_begin_address;
    thread->task_begin_address = slot->task_begin_address;
    g_free(thread->marker_name);
    thread->marker_name = *slot->name ? g_strndup(slot->name, MARKER_THREAD_NAME_LENGTH) : NULL;
    plan_muting(reading->recorder, reading->process, thread, slot->muted_address);
    plan_thread(reading->recorder, reading->process, thread);
    return true;
}

static uint64_t earlier_limit(uint64_t a_ns, uint64_t b_ns) {
    return a_ns && b_ns ? MIN(a_ns, b_ns) : a_ns | b_ns;
}

static void prepare(struct reading *reading, struct marker_poll *poll) {
    uint64_t resumed_ns = process_marker_facts(reading->process).first_resume_ns;
    reading->collecting_since_ns = UINT64_MAX;
    WATCH_FOREACH (watch, reading->recorder, reading->process->watches) {
        if (watch->is_paused || watch->ended_ns || (watch->awaits_resume && !resumed_ns))
            continue;
        uint64_t since_ns = MAX(watch->resumed_ns, watch->awaits_resume ? resumed_ns : 0);
        reading->collecting_since_ns = MIN(reading->collecting_since_ns, since_ns);
        reading->stitches |= !watch->options->no_stitching;
        poll->late_frame_ns = earlier_limit(poll->late_frame_ns, watch->late_ns[TRIGGER_FRAME]);
        poll->late_task_ns = earlier_limit(poll->late_task_ns, watch->late_ns[TRIGGER_TASK]);
    }
}

/* The program that wrote them is gone. */
static void drop_stale_channels(struct recorder *recorder, struct process *process) {
    g_ptr_array_remove_range(process->channels, 0, process->stale_channels);
    process->stale_channels = 0;
    TABLE_FOREACH (struct thread, thread, process->threads) {
        g_clear_pointer(&thread->marker_name, g_free);
        thread->frame_begin_address = 0;
        thread->task_begin_address = 0;
        plan_unmarked_thread(recorder, process, thread);
    }
}

void markers_poll(struct recorder *recorder, struct process *process) {
    if (process->channels->len == 0 || !process->is_surveyed)
        return;
    struct reading reading = {.recorder = recorder, .process = process};
    struct marker_poll poll = {.until_ns = recorder->now_ns, .now_ns = monotonic_ns()};
    prepare(&reading, &poll);
    if (process->stale_channels > 0)
        poll.late_frame_ns = poll.late_task_ns = 0;

    struct marker_sink sink = {take_record, take_slot, &reading};
    uint64_t lost = 0;
    ARRAY_FOREACH (struct marker_reader, reader, process->channels)
        lost += marker_reader_poll(reader, &poll, &sink);
    recorder->lost_markers += lost;
    WATCH_FOREACH (watch, recorder, lost ? process->watches : 0)
        watch_note_loss(watch, lost, recorder->now_ns);

    if (process->stale_channels > 0)
        drop_stale_channels(recorder, process);
    if (process_marker_facts(process).state_address != process->plan.rules.state_address)
        plan_process(recorder, process, NULL);
}

static void store_open(void *user, struct record *record) {
    struct reading *reading = user;
    const struct thread *thread = localize(reading->process, record);
    ingest_store(reading->recorder, reading->process, thread, record);
}

void markers_store_open(struct recorder *recorder, struct process *process, uint32_t tid) {
    const struct thread *thread = process_thread(process, tid);
    struct reading reading = {.recorder = recorder, .process = process};
    struct marker_sink sink = {.record = store_open, .user = &reading};
    for (guint i = 0; thread && i < process->channels->len; i++)
        marker_reader_report_open(process->channels->pdata[i], thread->inner_tid, recorder->now_ns,
                                  &sink);
}

uint32_t markers_read_word(void *recorder, uint32_t pid, uint64_t address) {
    const struct process *process = process_find(((struct recorder *)recorder)->processes, pid);
    uint32_t word = 0;
    for (guint i = 0; process && address && i < process->channels->len; i++)
        word |= marker_reader_word(process->channels->pdata[i], address);
    return word;
}
