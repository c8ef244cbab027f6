#include "finalize/progress.h"

#include <stdio.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/quantity.h"
#include "common/text.h"

#define QUIET_NS SECOND_NS
#define TERMINAL_INTERVAL_NS (100 * MILLISECOND_NS)
#define LOG_INTERVAL_NS (2 * SECOND_NS)
#define TERMINAL_TEXT_BYTES 76
#define CLEAR_LINE "\r\033[K"

struct step {
    const char *action;
    char *subject;
    uint64_t begin_ns;
};

struct progress {
    GArray *steps;
    size_t position;
    size_t count;
    uint64_t next_show_ns;
    bool on_terminal; /* a line is to be cleared there */
};

static void step_clear(gpointer step) {
    g_free(((struct step *)step)->subject);
}

struct progress *progress_new(void) {
    struct progress *progress = g_new0(struct progress, 1);
    progress->steps = g_array_new(FALSE, FALSE, sizeof(struct step));
    g_array_set_clear_func(progress->steps, step_clear);
    progress->next_show_ns = monotonic_ns() + QUIET_NS;
    return progress;
}

void progress_free(struct progress *progress) {
    if (!progress)
        return;
    g_array_unref(progress->steps);
    g_free(progress);
}

void progress_begin(struct progress *progress, const char *action, const char *subject,
                    size_t position, size_t count) {
    struct step step = {action, text_printable(subject), monotonic_ns()};
    g_array_append_val(progress->steps, step);
    progress->position = position;
    progress->count = count;
    progress_show(progress, 0);
}

void progress_show(struct progress *progress, size_t files) {
    uint64_t now_ns = monotonic_ns();
    if (now_ns < progress->next_show_ns)
        return;

    const struct step *step =
        &g_array_index(progress->steps, struct step, progress->steps->len - 1);
    g_autoptr(GString) line = g_string_new(step->action);
    if (progress->count > 0)
        g_string_append_printf(line, " %zu of %zu", progress->position, progress->count);
    if (files > 0)
        g_string_append_printf(line, ", %zu files so far", files);
    g_autofree char *name = g_path_get_basename(step->subject);
    g_string_append_printf(line, ": %s (%s)", name, format_duration(now_ns - step->begin_ns).text);

    progress->on_terminal = isatty(STDERR_FILENO);
    if (progress->on_terminal)
        fprintf(stderr, CLEAR_LINE "%.*s", TERMINAL_TEXT_BYTES, line->str);
    else
        log_info("%s", line->str);
    progress->next_show_ns =
        now_ns + (progress->on_terminal ? TERMINAL_INTERVAL_NS : LOG_INTERVAL_NS);
}

void progress_end(struct progress *progress, bool print_timings) {
    if (progress->on_terminal)
        fputs(CLEAR_LINE, stderr);
    const struct step *steps = (const struct step *)progress->steps->data;
    guint count = progress->steps->len;
    if (!print_timings || count == 0)
        return;

    uint64_t now_ns = monotonic_ns();
    for (guint i = 0; i < count; i++) {
        uint64_t end_ns = i + 1 < count ? steps[i + 1].begin_ns : now_ns;
        fprintf(stderr, "%9s  %-10s %s\n", format_duration(end_ns - steps[i].begin_ns).text,
                steps[i].action, steps[i].subject);
    }
    fprintf(stderr, "%9s  in all\n", format_duration(now_ns - steps[0].begin_ns).text);
}
