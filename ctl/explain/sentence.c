#include "explain/sentence.h"

#include <inttypes.h>
#include <string.h>

#include "common/quantity.h"
#include "common/text.h"
#include "explain/frames.h"
#include "explain/phrases.h"

#define NAME_CHARACTERS_MAX 80
/* A longer chain is told by its first link and its last. */
#define LINKS_TOLD_MAX 3
#define WHOLE_SHARE 0.85

static void add_frame(GString *text, const struct frame *frame, bool with_module) {
    g_autofree char *raw = frame_label(frame);
    g_autofree char *label = g_utf8_make_valid(raw, -1);
    if (g_utf8_strlen(label, -1) > NAME_CHARACTERS_MAX)
        g_string_append_printf(text, "%.*s...",
                               (int)(g_utf8_offset_to_pointer(label, NAME_CHARACTERS_MAX) - label),
                               label);
    else
        g_string_append(text, label);

    if (frame->file && frame->line && with_module)
        g_string_append_printf(text, " (%s:%" PRIu32 ", %s)", path_tail(frame->file), frame->line,
                               path_tail(frame->module));
    else if (frame->file && frame->line)
        g_string_append_printf(text, " (%s:%" PRIu32 ")", path_tail(frame->file), frame->line);
    else if (frame->function && frame->module && frame->module[0] != '[')
        g_string_append_printf(text, " (%s)", path_tail(frame->module));
}

static void add_place(GString *text, const struct finding *finding, const char *preposition) {
    const struct frame *place = finding_place(finding);
    if (!place || cause_is_external(finding->cause))
        return;
    g_string_append(text, preposition);
    add_frame(text, place, finding->cause == CAUSE_DEVICE);
}

/* After a duration, which the place may account for only in part. */
static const char *preposition_of_share(double share) {
    if (share >= WHOLE_SHARE)
        return " in ";
    return share > 0.5 ? ", mostly in " : ", partly in ";
}

/* In a managed language, the program's own function rather than the engine's or its library's. */
static const struct frame *script_frame(const struct stack *stack) {
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        if (frame->function && g_strcmp0(frame->module, "[jit]") == 0 &&
            !strstr(frame->function, " node:"))
            return frame;
    }
    return NULL;
}

/* The place is often a function that many callers share. */
static void add_caller(GString *text, const struct finding *finding) {
    const struct frame *place = cause_is_external(finding->cause) ? NULL : finding_place(finding);
    for (size_t i = 0; place && i + 1 < finding->stack->depth; i++) {
        if (finding->stack->frames[i] != place)
            continue;
        struct stack callers = {finding->stack->frames + i + 1, finding->stack->depth - i - 1,
                                STACK_COMPLETE};
        const struct frame *script = script_frame(&callers);
        const struct frame *caller = script ? script : callers.frames[stack_place(&callers)];
        if (caller->function && !frame_is_helper(caller) && !frame_is_entry(caller) &&
            g_strcmp0(caller->function, place->function) != 0) {
            g_string_append(text, script ? ", under " : ", called from ");
            add_frame(text, caller, false);
        }
        return;
    }
}

static void add_link(GString *text, const struct verdict *verdict, guint index) {
    const struct link *link = link_at(verdict->chain, index);
    const struct finding *finding = &link->finding;
    g_string_append(text, ", ");
    phrase_relation(text, verdict, index, false);
    bool stack_is_of_act = finding->evidence && finding->evidence == link->act;
    if (finding->state == STATE_UNKNOWN) {
        add_place(text, finding, " from ");
    } else if (link->relation != RELATION_PREEMPTED || finding->stack) {
        g_string_append(text, verdict->snapshot->info->ongoing ? ", which is " : ", which was ");
        phrase_activity(text, verdict->history, finding);
        add_place(text, finding, stack_is_of_act ? " before it reached " : " in ");
    }
}

static void add_chain(GString *text, const struct verdict *verdict) {
    guint count = verdict->chain->len;
    for (guint i = 0; i < count; i++) {
        if (count <= LINKS_TOLD_MAX || i == 0 || i == count - 1)
            add_link(text, verdict, i);
        else if (i == 1)
            g_string_append_printf(text, ", and so on through %u more threads", count - 2);
    }
    if (verdict->deadlock_tid) {
        const struct timeline *holder = history_thread(verdict->history, verdict->deadlock_tid);
        g_string_append(text, ", held by ");
        phrase_thread(text, verdict, holder->tid, holder->name);
        g_string_append(text, count ? "" : " itself");
    }
}

static void add_why_unknown(GString *text, const struct verdict *verdict) {
    const struct finding *finding = &verdict->finding;
    const struct window_info *info = verdict->snapshot->info;
    struct quantity_text duration = format_duration(finding->ns);
    if (finding->state == STATE_UNKNOWN) {
        g_string_append_printf(text, "no record covers %s of it", duration.text);
        if (info->lost_records > 0)
            g_string_append(text, ", because records were lost");
        else if (*info->capture_limits)
            g_string_append_printf(text, "; the %s capture source sees too little", info->capture);
        return;
    }
    g_string_append_printf(text, "was blocked for %s", duration.text);
    phrase_call(text, finding);
    add_place(text, finding, " in ");
    if (finding->kernel_place)
        g_string_append_printf(text, ", at the kernel's %s, which is no known kind of wait",
                               finding->kernel_place->name);
    else
        g_string_append(text, ", with no kernel stack to say why");
}

static void add_dump(GString *text, const struct verdict *verdict) {
    const struct history *history = verdict->history;
    uint64_t active = 0;
    for (guint i = 0; i < history->timelines->len; i++)
        active += !timeline_at(history, i)->idle;
    uint64_t total = MAX(history->timelines->len, verdict->snapshot->info->thread_count);
    g_string_append_printf(text, "%" PRIu64 " of %" PRIu64 " thread%s active", active, total,
                           total == 1 ? "" : "s");
}

static void add_spike(GString *text, const struct verdict *verdict) {
    const struct finding *finding = &verdict->finding;
    if (verdict->deadlock_tid) {
        g_string_append(text, "deadlock: ");
        phrase_thread(text, verdict, verdict->history->slow->tid, verdict->history->slow->name);
        g_string_append_c(text, ' ');
    }
    if (finding->cause == CAUSE_UNKNOWN) {
        add_why_unknown(text, verdict);
    } else {
        phrase_loss(text, verdict->history, finding);
        add_place(text, finding, preposition_of_share(finding->place_share));
        if (verdict->chain->len == 0 && !verdict->deadlock_tid)
            add_caller(text, finding);
    }
    if (finding->cause == CAUSE_PEER && finding->segment->timed_out && verdict->chain->len == 0)
        g_string_append(text, ", until it timed out");
    add_chain(text, verdict);
    if (verdict->chain->len == 0)
        phrase_second_cause(text, finding);
    if (verdict->snapshot->info->lost_records > 0 && finding->state != STATE_UNKNOWN)
        g_string_append(text, " (uncertain: records were lost)");
}

char *sentence_of_verdict(const struct verdict *verdict) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (verdict->snapshot->info->trigger == TRIGGER_DUMP && !verdict->deadlock_tid)
        add_dump(text, verdict);
    else
        add_spike(text, verdict);
    return text_printable(text->str);
}
