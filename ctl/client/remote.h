/* --host: running spikectl on another machine, through ssh. */
#pragma once

#include <glib.h>

/* Replaces this process with ssh, which runs spikectl with `arguments`. `host` is
 * [USER@]NAME[:PORT], an IPv6 address in brackets. Returns only with an error. */
void remote_execute(const char *host, char *const *arguments, GError **error);
