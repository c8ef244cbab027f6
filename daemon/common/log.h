/* One line on standard error, with the program's name. Control characters are escaped, so the
 * arguments may come from a watched program. Safe on any thread. */
#pragma once

#include <glib.h>
#include <syslog.h>

void log_line(int priority, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)

/* Drops lines less urgent than `priority`. */
void log_set_threshold(int priority);

/* Sends lines to the journal instead, with their priority. */
void log_use_journal(void);
