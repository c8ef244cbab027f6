/* The line of source that a frame points at. */
#pragma once

#include "snapshot/stacks.h"

/* The line without its indentation, not escaped; or NULL. Each of the NULL-terminated `dirs`
 * (which may be NULL) is a folder, searched for ever shorter tails of the build path, or OLD=NEW,
 * which replaces the start of the path. Failing those, the build path itself is tried. */
char *source_line_find(const struct frame *frame, const char *const *dirs);
