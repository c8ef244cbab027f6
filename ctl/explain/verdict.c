#include "explain/verdict.h"

#include <string.h>

#include "explain/caveats.h"
#include "explain/contrast.h"
#include "explain/frames.h"
#include "explain/sentence.h"
#include "explain/witnesses.h"

#define NOTES_MAX 64
#define SIGNATURE_FRAMES 3

/* A dump has no slow thread of its own, so a deadlocked one takes that place. */
static void find_deadlock(struct verdict *verdict, const struct witnesses *witnesses) {
    struct history *history = verdict->history;
    bool is_dump = verdict->snapshot->info->trigger == TRIGGER_DUMP;
    if (is_dump || verdict->snapshot->info->ongoing)
        verdict->chain = chain_of_deadlock(witnesses, history->slow, &verdict->deadlock_tid);
    for (guint i = 0; is_dump && !verdict->chain && i < history->timelines->len; i++) {
        const struct timeline *thread = timeline_at(history, i);
        verdict->chain = chain_of_deadlock(witnesses, thread, &verdict->deadlock_tid);
        if (verdict->chain)
            history->slow = thread;
    }
}

/* The wait that will never end matters, however the time before it was spent. */
static struct finding finding_of_deadlock(const struct verdict *verdict) {
    const GArray *segments = verdict->history->slow->segments;
    struct interval wait = segment_at(segments, segments->len - 1)->when;
    struct interval in_spike = interval_common(wait, verdict->when);
    AUTO(profile)
    profile = profile_new(verdict->history->slow, interval_ns(in_spike) ? &in_spike : &wait, 1);
    return finding_of_cause(verdict->history, profile, NULL, CAUSE_LOCK);
}

static bool has_note(const GArray *notes, const struct note *note) {
    for (guint i = 0; i < notes->len; i++) {
        const struct note *other = &g_array_index(notes, struct note, i);
        if (other->kind == note->kind && g_str_equal(other->name, note->name))
            return true;
    }
    return false;
}

/* The last value of each name by the spike's end, and the markers within it. */
static void add_notes(struct verdict *verdict, const GPtrArray *records) {
    for (guint i = records->len; i-- > 0 && verdict->notes->len < NOTES_MAX;) {
        const struct record_note *record = records->pdata[i];
        if (record->head.type != RECORD_NOTE || record->kind > NOTE_MARKER ||
            record->head.pid != verdict->history->slow->pid ||
            record->head.time_ns > verdict->when.end_ns ||
            (record->kind == NOTE_MARKER && record->head.time_ns < verdict->when.begin_ns))
            continue;
        struct note note = {(enum note_kind)record->kind, record->text,
                            record->text + strlen(record->text) + 1};
        if (!has_note(verdict->notes, &note))
            g_array_prepend_val(verdict->notes, note);
    }
}

static void sign_text(GChecksum *checksum, const char *text) {
    g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
}

/* Names only: lines and addresses change with each build, and leaves with each sample. */
static void sign_place(GChecksum *checksum, const struct finding *finding) {
    const struct stack *stack = finding->stack;
    if (!stack || cause_is_external(finding->cause))
        return;
    unsigned count = 0;
    for (size_t i = stack->depth - finding->common_depth;
         i < stack->depth && count < SIGNATURE_FRAMES; i++) {
        const struct frame *frame = stack->frames[i];
        if (frame_is_helper(frame) || (i == 0 && !frame->function))
            continue;
        bool is_generated = !frame->module || frame->module[0] == '[';
        if (!frame->function && is_generated)
            continue;
        g_autofree char *label = frame_label(frame);
        sign_text(checksum, label);
        count++;
    }
}

static void sign(struct verdict *verdict) {
    const struct window_info *info = verdict->snapshot->info;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    sign_text(checksum, info->process);
    sign_text(checksum, trigger_kind_name(info->trigger));
    sign_text(checksum, info->name);
    if (info->trigger != TRIGGER_DUMP || verdict->deadlock_tid) {
        sign_text(checksum,
                  verdict->deadlock_tid ? "deadlock" : cause_name(verdict->finding.cause));
        sign_place(checksum, &verdict->finding);
    }

    /* The same wait behind another culprit is another problem. Who had the CPU is chance. */
    for (guint i = verdict->chain->len; i-- > 0;) {
        const struct link *link = link_at(verdict->chain, i);
        if (link->relation != RELATION_PREEMPTED) {
            sign_place(checksum, &link->finding);
            break;
        }
    }
    g_strlcpy(verdict->signature, g_checksum_get_string(checksum), SIGNATURE_SIZE);
}

/* Polling cannot date a wait that began before the watch, but it sees where the thread hangs. */
static void explain_old_hang(struct verdict *verdict) {
    const struct timeline *slow = verdict->history->slow;
    const struct segment *only = slow->segments->len == 1 ? segment_at(slow->segments, 0) : NULL;
    if (verdict->snapshot->info->ongoing && !verdict->finding.segment && only &&
        segment_is_ongoing(only))
        verdict->finding = finding_of_cause(verdict->history, verdict->profile, NULL, only->cause);
}

struct verdict *verdict_new(const struct snapshot *snapshot) {
    struct verdict *verdict = g_new0(struct verdict, 1);
    verdict->snapshot = snapshot;
    verdict->history = history_new(snapshot);
    verdict->when = (struct interval){snapshot->info->begin_ns, snapshot->info->end_ns};
    AUTO(witnesses) witnesses = witnesses_new(verdict->history);
    find_deadlock(verdict, witnesses);

    verdict->profile = profile_new(verdict->history->slow, &verdict->when, 1);
    verdict_add_contrast(verdict);
    if (verdict->deadlock_tid) {
        verdict->finding = finding_of_deadlock(verdict);
    } else {
        verdict->finding = finding_of_excess(verdict->history, verdict->profile, verdict->usual);
        explain_old_hang(verdict);
        /* In a dump nothing is known to be late, so nobody is to blame. */
        struct interval late =
            snapshot->info->trigger == TRIGGER_DUMP ? (struct interval){0} : verdict->when;
        verdict->chain = chain_follow(witnesses, late, &verdict->finding);
    }

    for (guint i = 0; i < verdict->history->timelines->len; i++) {
        struct timeline *thread = timeline_at(verdict->history, i);
        thread->idle = thread->idle && !chain_holds(verdict->chain, thread->tid);
    }

    verdict->notes = g_array_new(FALSE, FALSE, sizeof(struct note));
    add_notes(verdict, verdict->history->slow->records);
    add_notes(verdict, snapshot->records);
    verdict_add_caveats(verdict);
    verdict->summary = sentence_of_verdict(verdict);
    sign(verdict);
    return verdict;
}

void verdict_free(struct verdict *verdict) {
    if (!verdict)
        return;
    g_free(verdict->summary);
    g_ptr_array_unref(verdict->caveats);
    g_array_unref(verdict->notes);
    g_array_unref(verdict->tasks);
    g_array_unref(verdict->functions);
    g_array_unref(verdict->chain);
    profile_free(verdict->usual);
    profile_free(verdict->profile);
    history_free(verdict->history);
    g_free(verdict);
}

bool verdict_has_namesake(const struct verdict *verdict, uint32_t tid, const char *name) {
    for (guint i = 0; i < verdict->chain->len; i++)
        if (link_at(verdict->chain, i)->tid != tid &&
            g_str_equal(link_at(verdict->chain, i)->thread, name))
            return true;
    return verdict->history->slow->tid != tid && g_str_equal(verdict->history->slow->name, name);
}
