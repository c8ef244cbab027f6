/* Failures travel as GError, with a message for the user: the object, the cause, the remedy. The
 * code is an errno value, or 0. Whoever gives up prints it, once. */
#pragma once

#include <glib.h>
#include <stdbool.h>

void error_set(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Set *error and yield false. fail_errno() appends ": " and the text of `code`. */
#define fail(error, ...) (error_set(error, 0, __VA_ARGS__), false)
#define fail_errno(error, code, ...) (error_set(error, code, __VA_ARGS__), false)
