/* Where a verb's file goes. A path of "-" is standard output. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#include "verbs/verb.h"

/* Written in place, so that a device or a pipe may be named. */
FILE *destination_open(const char *path, GError **error);

/* False if any write has failed. */
bool destination_close(FILE *out, const char *path, GError **error);

/* Prints the path if the user did not choose it, or with --json the id, which may be NULL, and the
 * path. Prints nothing after a file that went to standard output. */
void destination_announce(const struct invocation *invocation, const char *id, const char *path);
