#include <inttypes.h>

#include "explain/frames.h"
#include "explain/kernel_names.h"
#include "render/source_line.h"
#include "render/text.h"

#define INDENT 4
#define GAP 2
#define CALLERS_SHOWN 3
#define LOCATION_WIDTH_MAX 28
#define MODULE_WIDTH_MAX 20

struct row {
    const struct frame *frame;
    unsigned count;
    bool is_guilty;
    bool has_location;
};

static struct row *row_at(const GArray *rows, guint index) {
    return &g_array_index(rows, struct row, index);
}

struct columns {
    unsigned function;
    unsigned location; /* with the gap after it */
    unsigned module;
};

/* The runtime's inner frames and its start-up code are the same in every stack. What is kept of
 * them is the function that the program called. */
static size_t first_telling_frame(const struct stack *stack) {
    size_t first = 0;
    while (first + 2 < stack->depth && frame_is_runtime(stack->frames[first]) &&
           frame_is_runtime(stack->frames[first + 1]) &&
           g_strcmp0(stack->frames[first + 1]->module, stack->frames[0]->module) == 0)
        first++;
    return first;
}

static size_t end_of_telling_frames(const struct stack *stack, size_t first) {
    size_t end = stack->depth;
    if (stack->end != STACK_COMPLETE)
        return end;
    if (end > first + 2 && frame_is_runtime(stack->frames[end - 2]))
        end--; /* _start, named or not */
    while (end > first + 1 && frame_is_runtime(stack->frames[end - 1]))
        end--;
    return end;
}

/* Recursion, or a stretch of generated code that has no names. */
static bool repeats(const struct frame *a, const struct frame *b) {
    if (a->function || b->function)
        return g_strcmp0(a->function, b->function) == 0;
    return g_strcmp0(a->module, "[anonymous]") == 0 && g_strcmp0(a->module, b->module) == 0;
}

static bool is_way_into_runtime(const struct stack *stack, size_t index) {
    return index + 1 == stack->depth || !frame_is_runtime(stack->frames[index + 1]);
}

static GArray *rows_of(const struct view *view, const struct stack *stack,
                       const struct frame *guilty) {
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    size_t first = view->full ? 0 : first_telling_frame(stack);
    size_t end = view->full ? stack->depth : end_of_telling_frames(stack, first);
    for (size_t i = first; i < end; i++) {
        const struct frame *frame = stack->frames[i];
        bool is_brief = !view->full && frame != guilty;
        struct row row = {frame, 1, frame == guilty, !is_brief || !frame_is_runtime(frame)};
        if (is_brief && rows->len > 0 && repeats(row_at(rows, rows->len - 1)->frame, frame))
            row_at(rows, rows->len - 1)->count++;
        else if (i == first || row.has_location || is_way_into_runtime(stack, i))
            g_array_append_val(rows, row);
        guilty = row.is_guilty ? NULL : guilty;
    }
    return rows;
}

static char *location_of(const struct row *row) {
    const struct frame *frame = row->frame;
    if (!frame->file || !row->has_location)
        return g_strdup("");
    if (frame->line == 0)
        return g_strdup(path_tail(frame->file));
    return g_strdup_printf("%s:%" PRIu32, path_tail(frame->file), frame->line);
}

/* A question mark says that the frame was found by its frame pointer. */
static char *label_of(const struct row *row) {
    g_autofree char *label = frame_label(row->frame);
    const char *doubt = row->frame->guessed ? " ?" : "";
    return row->count > 1 ? g_strdup_printf("%s%s (%u frames)", label, doubt, row->count)
                          : g_strconcat(label, doubt, NULL);
}

static const char *module_of(const struct row *row) {
    return row->frame->function ? path_tail(row->frame->module) : "";
}

static struct columns columns_for(const struct sheet *sheet, const GArray *rows) {
    struct columns widths = {0};
    for (guint i = 0; i < rows->len; i++) {
        g_autofree char *label = label_of(row_at(rows, i));
        g_autofree char *location = location_of(row_at(rows, i));
        unsigned function = sheet_measure(label);
        unsigned file = *location ? MIN(sheet_measure(location), LOCATION_WIDTH_MAX) + GAP : 0;
        unsigned module = MIN(sheet_measure(module_of(row_at(rows, i))), MODULE_WIDTH_MAX);
        widths = (struct columns){MAX(widths.function, function), MAX(widths.location, file),
                                  MAX(widths.module, module)};
    }
    unsigned room = sheet->width - INDENT - GAP - widths.location - widths.module;
    widths.function = MIN(widths.function, room);
    return widths;
}

/* A name that is too long for its column takes the location's, which moves to the next line. */
static void print_row(struct sheet *sheet, const struct row *row, struct columns widths) {
    g_autofree char *label = label_of(row);
    g_autofree char *location = location_of(row);
    enum ink ink = row->is_guilty ? INK_BOLD : INK_PLAIN;
    unsigned location_column = INDENT + widths.function + GAP;
    sheet_put_right(sheet, ink, INDENT - 1, row->is_guilty ? ">" : "");
    sheet_tab(sheet, INDENT);
    sheet_put(sheet, ink, *location ? G_MAXUINT : widths.function + widths.location, label);
    if (*location && sheet->column + GAP > location_column)
        sheet_end_line(sheet);
    sheet_tab(sheet, location_column);
    sheet_put(sheet, ink, LOCATION_WIDTH_MAX, location);
    sheet_tab(sheet, location_column + widths.location);
    sheet_put(sheet, INK_FAINT, widths.module, module_of(row));
    sheet_end_line(sheet);
}

static void print_remark(struct sheet *sheet, const char *remark) {
    sheet_tab(sheet, INDENT);
    sheet_flow(sheet, INK_FAINT, INDENT + GAP, remark);
}

static void print_source(const struct view *view, const struct frame *frame) {
    g_autofree char *line = source_line_find(frame, view->source_dirs);
    if (!line)
        return;
    g_autofree char *text = g_strdup_printf("%" PRIu32 " | %s", frame->line, line);
    sheet_tab(view->sheet, INDENT + GAP);
    sheet_put(view->sheet, INK_YELLOW, G_MAXUINT, text);
    sheet_end_line(view->sheet);
}

static void print_kernel(const struct view *view, const struct finding *finding) {
    const struct snapshot *snapshot = view->verdict->snapshot;
    /* The way to a futex or a timer holds no news, and where one sample fell is chance. */
    bool is_telling = finding->state == STATE_BLOCKED && finding->cause != CAUSE_LOCK &&
                      finding->cause != CAUSE_SLEEP && finding->cause != CAUSE_CHILD;
    if (!view->full && finding->kernel_place && is_telling) {
        g_autofree char *text = g_strconcat("[kernel] ", finding->kernel_place->name, NULL);
        print_remark(view->sheet, text);
    }
    if (!view->full || !finding->evidence)
        return;
    size_t count = record_stacks(finding->evidence)->kernel_frames;
    for (size_t i = kernel_stack_begin(snapshot, finding->evidence); i < count; i++) {
        const struct kernel_symbol *symbol = snapshot_kernel_frame(snapshot, finding->evidence, i);
        g_autofree char *text =
            g_strdup_printf("[%s] %s", symbol && *symbol->module ? symbol->module : "kernel",
                            symbol && *symbol->name ? symbol->name : "?");
        print_remark(view->sheet, text);
    }
}

void view_print_stack(const struct view *view, const struct finding *finding, size_t frames_max) {
    print_kernel(view, finding);
    if (!finding->stack)
        return;
    const struct frame *guilty = cause_is_external(finding->cause) ? NULL : finding_place(finding);
    g_autoptr(GArray) rows = rows_of(view, finding->stack, guilty);
    guint shown = (guint)frames_max;
    for (guint i = 0; i < rows->len; i++)
        if (row_at(rows, i)->is_guilty)
            shown = MAX(shown, i + CALLERS_SHOWN + 1);
    bool is_shortened = !view->full && rows->len > shown + 1;
    if (is_shortened)
        g_array_set_size(rows, shown);

    struct columns widths = columns_for(view->sheet, rows);
    for (guint i = 0; i < rows->len; i++) {
        const struct row *row = row_at(rows, i);
        if (row->frame->stitched && (i == 0 || !row_at(rows, i - 1)->frame->stitched))
            print_remark(view->sheet, "(parallel work, started from)");
        print_row(view->sheet, row, widths);
        if (row->is_guilty)
            print_source(view, row->frame);
    }
    if (is_shortened)
        print_remark(view->sheet, "(more frames with --full)");
    if (finding->stack->end != STACK_COMPLETE)
        print_remark(view->sheet, "(the stack is cut here)");
}
