/* Reports on many threads at once: a dump's roster, and the table of --group-by. */
#include <inttypes.h>

#include "common/quantity.h"
#include "explain/frames.h"
#include "explain/phrases.h"
#include "render/text.h"

#define THREADS_SHOWN 12
#define FRAMES_SHOWN 5
#define IDLE_GROUPS_SHOWN 6
#define ROWS_SHOWN 30
#define NUMBER_WIDTH 10

static void print_finding(const struct view *view, const struct finding *finding) {
    if (finding->state == STATE_UNKNOWN)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    phrase_loss(text, view->verdict->history, finding);
    sheet_tab(view->sheet, 2);
    sheet_flow(view->sheet, ink_of_state(finding->state), 4, text->str);
    view_print_stack(view, finding, FRAMES_SHOWN);
}

static void print_activity(const struct view *view, const struct activity *activity) {
    const struct timeline *thread = activity->thread;
    g_autoptr(GString) title = g_string_new(NULL);
    g_string_printf(title, "%s (%" PRIu32 ")", thread->name, thread->tid);
    if (thread->pid != view->verdict->snapshot->info->pid)
        g_string_append_printf(title, " of process %" PRIu32, thread->pid);
    sheet_end_line(view->sheet);
    sheet_flow(view->sheet, INK_BOLD, 2, title->str);
    print_finding(view, &activity->work);
    print_finding(view, &activity->finding);
}

static void print_idlers(struct sheet *sheet, const struct idlers *group) {
    g_autofree char *count = g_strdup_printf("%" PRIu64, group->count);
    g_autofree char *place =
        group->stack ? frame_label(group->stack->frames[stack_place(group->stack)]) : NULL;
    g_autofree char *text = place ? g_strconcat(" in ", place, NULL) : g_strdup(" with no stack");
    sheet_put_right(sheet, INK_PLAIN, 7, count);
    sheet_put(sheet, INK_PLAIN, G_MAXUINT, text);
    sheet_end_line(sheet);
}

static guint shown_of(const struct view *view, guint count, guint limit) {
    return view->full ? count : MIN(count, limit);
}

static void print_rest(struct sheet *sheet, guint hidden, const char *what) {
    g_autofree char *text = g_strdup_printf("(%u more %s with --full)", hidden, what);
    if (hidden > 0)
        sheet_flow(sheet, INK_FAINT, 0, text);
}

void view_print_roster(const struct view *view) {
    AUTO(roster) roster = roster_new(view->verdict);
    guint shown = shown_of(view, roster->active->len, THREADS_SHOWN);
    for (guint i = 0; i < shown; i++)
        print_activity(view, &g_array_index(roster->active, struct activity, i));
    print_rest(view->sheet, roster->active->len - shown, "active threads");
    if (roster->idle_count == 0)
        return;

    g_autofree char *title = g_strdup_printf("%" PRIu64 " idle thread%s", roster->idle_count,
                                             roster->idle_count == 1 ? "" : "s");
    sheet_end_line(view->sheet);
    sheet_flow(view->sheet, INK_BOLD, 0, title);
    shown = shown_of(view, roster->idle->len, IDLE_GROUPS_SHOWN);
    for (guint i = 0; i < shown; i++)
        print_idlers(view->sheet, &g_array_index(roster->idle, struct idlers, i));
    print_rest(view->sheet, roster->idle->len - shown, "places");
}

/* Where the column of a state ends. The total takes the place of STATE_UNKNOWN, the first. */
static unsigned column_end(enum thread_state state) {
    return (state + 1) * NUMBER_WIDTH - 2;
}

static void print_row(struct sheet *sheet, const struct breakdown_row *row) {
    for (enum thread_state state = 0; state < THREAD_STATES; state++) {
        uint64_t ns = state == STATE_UNKNOWN ? row->total_ns : row->state_ns[state];
        sheet_put_right(sheet, ns ? INK_PLAIN : INK_FAINT, column_end(state),
                        ns ? format_duration(ns).text : "-");
    }
    g_autofree char *name =
        row->tid ? g_strdup_printf("%s (%" PRIu32 ")", row->name, row->tid) : g_strdup(row->name);
    sheet_tab(sheet, THREAD_STATES * NUMBER_WIDTH);
    sheet_flow(sheet, INK_PLAIN, THREAD_STATES * NUMBER_WIDTH + 2, name);
}

void view_print_table(const struct view *view, enum grouping grouping, const GPtrArray *rows) {
    static const char *const titles[] = {[GROUP_BY_THREAD] = "THREAD",
                                         [GROUP_BY_MODULE] = "MODULE",
                                         [GROUP_BY_FUNCTION] = "FUNCTION"};
    struct sheet *sheet = view->sheet;
    sheet_end_line(sheet);
    if (rows->len == 0) {
        sheet_flow(sheet, INK_PLAIN, 0, "No time in this spike matches the filters.");
        return;
    }
    for (enum thread_state state = 0; state < THREAD_STATES; state++) {
        g_autofree char *title =
            g_ascii_strup(state == STATE_UNKNOWN ? "total" : thread_state_name(state), -1);
        sheet_put_right(sheet, INK_BOLD, column_end(state), title);
    }
    sheet_tab(sheet, THREAD_STATES * NUMBER_WIDTH);
    sheet_flow(sheet, INK_BOLD, 0, titles[grouping]);
    guint shown = shown_of(view, rows->len, ROWS_SHOWN);
    for (guint i = 0; i < shown; i++)
        print_row(sheet, rows->pdata[i]);
    print_rest(sheet, rows->len - shown, "rows");
}
