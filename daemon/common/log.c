#include "common/log.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <systemd/sd-journal.h>

#include "common/text.h"

static int threshold = LOG_INFO;
static bool to_journal;

void log_set_threshold(int priority) {
    threshold = priority;
}

void log_use_journal(void) {
    to_journal = true;
}

void log_line(int priority, const char *format, ...) {
    if (priority > threshold)
        return;

    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *line = text_printable(message);
    if (to_journal)
        sd_journal_print(priority, "%s", line);
    else
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}
