#include <inttypes.h>

#include "explain/frames.h"
#include "explain/kernel_names.h"
#include "explain/phrases.h"
#include "render/source_line.h"
#include "render/text.h"

#define INDENT 4
#define GAP 2
#define LOCATION_WIDTH_MAX 24
#define MODULE_WIDTH_MAX 20

struct columns {
    unsigned function;
    unsigned location;
    unsigned module;
};

/* The runtime's inner frames and its start-up code are the same in every stack. What is kept of
 * them is the function that the program called. */
static size_t first_telling_frame(const struct stack *stack) {
    size_t first = 0;
    for (size_t i = 1; i < stack->depth && frame_is_runtime(stack->frames[i]); i++)
        if (g_strcmp0(stack->frames[i]->module, stack->frames[0]->module) == 0)
            first = i;
    return frame_is_runtime(stack->frames[0]) && first + 1 < stack->depth ? first : 0;
}

static GPtrArray *telling_frames(const struct view *view, const struct stack *stack) {
    GPtrArray *frames = g_ptr_array_new();
    size_t first = view->full ? 0 : first_telling_frame(stack);
    size_t end = stack->depth;
    while (!view->full && stack->end == STACK_COMPLETE && end > first + 1 &&
           (frame_is_runtime(stack->frames[end - 1]) ||
            g_strcmp0(stack->frames[end - 1]->function, "_start") == 0))
        end--;
    for (size_t i = first; i < end; i++)
        if (view->full || i == first || !stack->frames[i]->inlined ||
            !frame_is_runtime(stack->frames[i]))
            g_ptr_array_add(frames, (gpointer)stack->frames[i]);
    return frames;
}

static char *location_of(const struct frame *frame) {
    if (!frame->file)
        return g_strdup("");
    if (frame->line == 0)
        return g_strdup(path_tail(frame->file));
    return g_strdup_printf("%s:%" PRIu32, path_tail(frame->file), frame->line);
}

/* A question mark says that the frame was found by its frame pointer. */
static char *label_of(const struct frame *frame) {
    g_autofree char *label = frame_label(frame);
    return g_strconcat(label, frame->guessed ? " ?" : "", NULL);
}

static struct columns columns_for(const struct sheet *sheet, const GPtrArray *frames) {
    struct columns widths = {0};
    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = frames->pdata[i];
        g_autofree char *label = label_of(frame);
        g_autofree char *location = location_of(frame);
        unsigned function = sheet_measure(label);
        unsigned file = MIN(sheet_measure(location), LOCATION_WIDTH_MAX);
        unsigned module = MIN(sheet_measure(path_tail(frame->module)), MODULE_WIDTH_MAX);
        widths = (struct columns){MAX(widths.function, function), MAX(widths.location, file),
                                  MAX(widths.module, module)};
    }
    unsigned room = sheet->width - INDENT - 2 * GAP - widths.location - widths.module;
    widths.function = MIN(widths.function, room);
    return widths;
}

static void print_frame(struct sheet *sheet, const struct frame *frame, struct columns widths,
                        bool is_guilty) {
    g_autofree char *label = label_of(frame);
    g_autofree char *location = location_of(frame);
    enum ink ink = is_guilty ? INK_BOLD : INK_PLAIN;
    sheet_put_right(sheet, ink, INDENT - 1, is_guilty ? ">" : "");
    sheet_tab(sheet, INDENT);
    unsigned column = INDENT + widths.function + GAP;
    if (sheet_measure(label) > widths.function) {
        sheet_put(sheet, ink, G_MAXUINT, label);
        if (sheet->column + GAP > column + (*location ? 0 : widths.location))
            sheet_end_line(sheet);
    } else {
        sheet_put(sheet, ink, G_MAXUINT, label);
    }
    sheet_tab(sheet, column);
    sheet_put(sheet, ink, widths.location, location);
    sheet_tab(sheet, column + widths.location + (widths.location ? GAP : 0));
    sheet_put(sheet, INK_FAINT, widths.module, frame->function ? path_tail(frame->module) : "");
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
    g_autoptr(GPtrArray) frames = telling_frames(view, finding->stack);
    guint guilty_index = 0;
    g_ptr_array_find(frames, guilty, &guilty_index);
    guint all = frames->len;
    if (!view->full && all > MAX(frames_max, guilty_index + 1) + 1)
        g_ptr_array_set_size(frames, (gint)MAX(frames_max, guilty_index + 1));

    struct columns widths = columns_for(view->sheet, frames);
    bool stitched = false;
    for (guint i = 0; i < frames->len; i++) {
        const struct frame *frame = frames->pdata[i];
        if (frame->stitched && !stitched)
            print_remark(view->sheet, "(parallel work, started from)");
        stitched = frame->stitched;
        print_frame(view->sheet, frame, widths, frame == guilty && i == guilty_index);
        if (frame == guilty && i == guilty_index)
            print_source(view, frame);
    }
    if (frames->len < all) {
        g_autofree char *text = g_strdup_printf("(%u more frames with --full)", all - frames->len);
        print_remark(view->sheet, text);
    }
    if (finding->stack->end != STACK_COMPLETE)
        print_remark(view->sheet, "(the stack is cut here)");
}
