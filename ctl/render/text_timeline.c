#include "common/quantity.h"
#include "render/text.h"

#define INDENT 2
#define TRACK_COLUMN 19
#define ROWS_MAX 8

static const char *const marks[THREAD_STATES] = {
    [STATE_UNKNOWN] = ".", [STATE_RUNNING] = "#", [STATE_RUNNABLE] = "+",
    [STATE_BLOCKED] = "-", [STATE_STOPPED] = "x",
};

enum ink ink_of_state(enum thread_state state) {
    static const enum ink inks[THREAD_STATES] = {
        [STATE_UNKNOWN] = INK_FAINT, [STATE_RUNNING] = INK_GREEN,   [STATE_RUNNABLE] = INK_YELLOW,
        [STATE_BLOCKED] = INK_BLUE,  [STATE_STOPPED] = INK_MAGENTA,
    };
    return inks[state];
}

static enum thread_state main_state(const struct timeline *thread, struct interval when) {
    AUTO(profile) profile = profile_new(thread, &when, 1);
    enum thread_state largest = STATE_UNKNOWN;
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        if (profile->state_ns[state] > profile->state_ns[largest])
            largest = state;
    return largest;
}

/* Returns the set of states that it drew. */
static unsigned print_track(const struct view *view, const struct timeline *thread) {
    struct sheet *sheet = view->sheet;
    struct interval when = view->verdict->when;
    unsigned cells = sheet->width - TRACK_COLUMN - 1;
    uint64_t cell_ns = interval_ns(when) / cells;
    unsigned drawn = 0;
    sheet_tab(sheet, INDENT);
    g_autofree char *tid = verdict_has_namesake(view->verdict, thread->tid, thread->name)
                               ? g_strdup_printf(" %u", thread->tid)
                               : g_strdup("");
    sheet_put(sheet, INK_PLAIN, TRACK_COLUMN - INDENT - 1 - sheet_measure(tid), thread->name);
    sheet_put(sheet, INK_PLAIN, G_MAXUINT, tid);
    sheet_tab(sheet, TRACK_COLUMN);
    for (unsigned i = 0; i < cells; i++) {
        uint64_t begin_ns = when.begin_ns + i * cell_ns;
        enum thread_state state =
            main_state(thread, (struct interval){begin_ns, begin_ns + cell_ns});
        sheet_put(sheet, ink_of_state(state), 1, marks[state]);
        drawn |= 1U << state;
    }
    sheet_end_line(sheet);
    return drawn;
}

void view_print_timeline(const struct view *view) {
    const struct verdict *verdict = view->verdict;
    unsigned drawn = print_track(view, verdict->history->slow);
    for (guint i = 0; i < verdict->chain->len && (view->full || i < ROWS_MAX); i++) {
        const struct timeline *thread = link_at(verdict->chain, i)->timeline;
        if (thread && link_at(verdict->chain, i)->relation != RELATION_STOPPED)
            drawn |= print_track(view, thread);
    }

    g_autoptr(GString) legend = g_string_new("0");
    for (unsigned i = 1; i <= THREAD_STATES; i++) {
        enum thread_state state = i % THREAD_STATES;
        if (drawn & (1U << state))
            g_string_append_printf(legend, "  %s %s", marks[state], thread_state_name(state));
    }
    sheet_tab(view->sheet, TRACK_COLUMN);
    sheet_put(view->sheet, INK_FAINT, view->sheet->width - TRACK_COLUMN - 9, legend->str);
    sheet_put_right(view->sheet, INK_FAINT, view->sheet->width - 1,
                    format_duration(interval_ns(verdict->when)).text);
    sheet_end_line(view->sheet);
}
