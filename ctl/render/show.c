#include "render/show.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/quantity.h"
#include "render/conclude.h"
#include "render/text.h"
#include "render/wording.h"
#include "snapshot/moment.h"

#define FRAMES_SHOWN 16
#define LINK_FRAMES_SHOWN 8
#define DIFFERENCES_SHOWN 5

static void print_labelled(struct sheet *sheet, enum ink ink, const char *label, const char *text) {
    sheet_put(sheet, ink, G_MAXUINT, label);
    sheet_tab(sheet, sheet->column + 1);
    sheet_flow(sheet, ink, sheet->column, text);
}

static void print_lead(const struct view *view) {
    const struct window_info *info = view->verdict->snapshot->info;
    g_autofree char *time =
        g_strdup_printf("%s.%03u ", format_time_of_day(info->started_ns).text,
                        (unsigned)(info->started_ns % SECOND_NS / MILLISECOND_NS));
    g_autofree char *headline = wording_headline(info);
    print_labelled(view->sheet, INK_PLAIN, time, headline);

    const char *label = view->verdict->finding.cause == CAUSE_UNKNOWN ? "Cause unknown:" : "Cause:";
    if (info->trigger == TRIGGER_DUMP && !view->verdict->deadlock_tid)
        sheet_flow(view->sheet, INK_BOLD, 0, view->verdict->summary);
    else
        print_labelled(view->sheet, INK_BOLD, label, view->verdict->summary);
}

/* "lock 400 ms, sleep 5 ms", or just "lock". */
static char *causes_of_state(const struct profile *profile, enum thread_state state) {
    uint64_t cause_ns[CAUSES] = {0};
    for (guint i = 0; i < profile->shares->len; i++) {
        const struct share *share = profile->shares->pdata[i];
        if (share->state == state)
            cause_ns[share->cause] += share->ns;
    }

    GString *text = g_string_new(NULL);
    for (;;) {
        enum cause largest = CAUSE_UNKNOWN;
        for (enum cause cause = 0; cause < CAUSES; cause++)
            if (cause_ns[cause] > cause_ns[largest])
                largest = cause;
        if (cause_ns[largest] <= profile->total_ns / 100)
            return g_string_free(text, FALSE);
        g_string_append_printf(text, "%s%s", text->len ? ", " : "", cause_name(largest));
        if (profile->state_ns[state] - cause_ns[largest] > profile->total_ns / 100)
            g_string_append_printf(text, " %s", format_duration(cause_ns[largest]).text);
        cause_ns[largest] = 0;
    }
}

static void print_budget(const struct view *view) {
    const struct profile *profile = view->verdict->profile;
    struct sheet *sheet = view->sheet;
    for (unsigned i = 1; i <= THREAD_STATES; i++) {
        enum thread_state state = i % THREAD_STATES;
        uint64_t ns = profile->state_ns[state];
        if (ns <= (state == STATE_UNKNOWN ? profile->total_ns / 1000 : 0))
            continue;
        g_autofree char *share =
            g_strdup_printf("%.0f%%", 100.0 * (double)ns / (double)profile->total_ns);
        g_autofree char *causes = causes_of_state(profile, state);
        sheet_tab(sheet, 2);
        sheet_put(sheet, ink_of_state(state), G_MAXUINT, thread_state_name(state));
        sheet_put_right(sheet, INK_PLAIN, 19, format_duration(ns).text);
        sheet_put_right(sheet, INK_PLAIN, 25, share);
        sheet_tab(sheet, 27);
        sheet_flow(sheet, INK_PLAIN, 27, state == STATE_STOPPED ? "" : causes);
    }
}

static void print_chain(const struct view *view) {
    const struct verdict *verdict = view->verdict;
    for (guint i = 0; i < verdict->chain->len; i++) {
        const struct link *link = link_at(verdict->chain, i);
        g_autofree char *text = wording_link(verdict, i);
        sheet_end_line(view->sheet);
        sheet_tab(view->sheet, 2);
        sheet_flow(view->sheet, INK_BOLD, 2, text);
        if (link->finding.stack && link->finding.evidence == link->act) {
            sheet_tab(view->sheet, 4);
            sheet_flow(view->sheet, INK_FAINT, 4, "(its stack at that moment)");
        }
        view_print_stack(view, &link->finding, LINK_FRAMES_SHOWN);
    }
    if (verdict->deadlock_tid) {
        const struct timeline *holder = history_thread(verdict->history, verdict->deadlock_tid);
        g_autofree char *text = g_strdup_printf("held by %s (%" PRIu32 "), which closes the cycle",
                                                holder->name, holder->tid);
        sheet_end_line(view->sheet);
        sheet_tab(view->sheet, 2);
        sheet_flow(view->sheet, INK_RED, 2, text);
    }
}

static void print_differences(const struct view *view, const GArray *differences,
                              const char *kind) {
    for (guint i = 0; i < differences->len && (view->full || i < DIFFERENCES_SHOWN); i++) {
        const struct difference *difference = &g_array_index(differences, struct difference, i);
        g_autofree char *extra = g_strconcat(
            "+", format_duration(difference->spike_ns - difference->usual_ns).text, NULL);
        g_autoptr(GString) text = g_string_new(kind);
        g_string_append(text, difference->name);
        if (difference->branch)
            g_string_append_printf(text, ", under %s", difference->branch);
        if (difference->usual_ns > 0)
            g_string_append_printf(text, " (usually %s)",
                                   format_duration(difference->usual_ns).text);
        sheet_put_right(view->sheet, INK_PLAIN, 10, extra);
        sheet_tab(view->sheet, 12);
        sheet_put(view->sheet, INK_PLAIN, G_MAXUINT, text->str);
        sheet_end_line(view->sheet);
    }
}

static void print_contrast(const struct view *view) {
    const struct verdict *verdict = view->verdict;
    guint functions = verdict->functions->len;
    /* With nothing to compare, one function only repeats the stack. */
    if (verdict->tasks->len == 0 && functions <= (verdict->ordinary_frames ? 0U : 1U))
        return;
    g_autofree char *title =
        verdict->ordinary_frames
            ? g_strdup_printf("Beyond the usual (mean of %" PRIu64 "):", verdict->ordinary_frames)
            : g_strdup("Where the time went (nothing ordinary to compare with):");
    sheet_end_line(view->sheet);
    sheet_flow(view->sheet, INK_PLAIN, 0, title);
    print_differences(view, verdict->functions, "");
    print_differences(view, verdict->tasks, "task ");
}

static void print_notes(const struct view *view) {
    const GArray *notes = view->verdict->notes;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < notes->len; i++) {
        const struct note *note = &g_array_index(notes, struct note, i);
        g_string_append_printf(text, "%s%s%s%s", i ? ", " : "", note->name, *note->value ? "=" : "",
                               note->value);
    }
    if (notes->len > 0)
        print_labelled(view->sheet, INK_PLAIN, "Notes:", text->str);
}

static void print_foot(const struct view *view) {
    const struct verdict *verdict = view->verdict;
    const struct window_info *info = verdict->snapshot->info;
    sheet_end_line(view->sheet);
    print_notes(view);
    for (guint i = 0; i < verdict->caveats->len; i++)
        print_labelled(view->sheet, INK_YELLOW, "Mind:", verdict->caveats->pdata[i]);
    if (wording_advice(verdict))
        print_labelled(view->sheet, INK_PLAIN, "Next:", wording_advice(verdict));
    g_autofree char *origin =
        g_strdup_printf("Snapshot %s, watch %s, capture %s", info->id, info->watch, info->capture);
    sheet_flow(view->sheet, INK_FAINT, 2, origin);
}

void view_print(const struct view *view) {
    const struct verdict *verdict = view->verdict;
    bool is_dump = verdict->snapshot->info->trigger == TRIGGER_DUMP;
    print_lead(view);
    if (!is_dump) {
        sheet_end_line(view->sheet);
        print_budget(view);
    }
    if (!is_dump || verdict->deadlock_tid) {
        if (verdict->finding.stack || verdict->finding.kernel_place)
            sheet_end_line(view->sheet);
        view_print_stack(view, &verdict->finding, FRAMES_SHOWN);
        print_chain(view);
    }
    if (is_dump) {
        view_print_roster(view);
    } else {
        sheet_end_line(view->sheet);
        view_print_timeline(view);
        print_contrast(view);
    }
    print_foot(view);
}

void view_print_breakdown(const struct view *view, enum grouping grouping, const GPtrArray *rows) {
    print_lead(view);
    view_print_table(view, grouping, rows);
    print_foot(view);
}

bool show_snapshot(FILE *out, const char *store, const char *id, GError **error) {
    AUTO(snapshot) snapshot = open_concluded_snapshot(store, id, error);
    if (!snapshot)
        return false;
    AUTO(verdict) verdict = verdict_new(snapshot);
    struct sheet sheet = sheet_for(out);
    view_print(&(struct view){.sheet = &sheet, .verdict = verdict});
    return true;
}
