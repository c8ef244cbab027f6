/* The --module-fd option of the verbs that the daemon runs. */
#pragma once

#include "finalize/finalize.h"

/* From "INDEX=FD" texts, which may be NULL, to struct module_descriptor. NULL with an error. */
GArray *module_fds_parse(char *const *texts, GError **error);
