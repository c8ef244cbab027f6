/* Debug files from the servers in $DEBUGINFOD_URLS. */
#pragma once

#include <glib.h>

/* The path of the fetched file. NULL without an error if no server is configured or has it. */
char *debuginfod_fetch(const char *build_id, GError **error);
