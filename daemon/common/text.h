/* Text that comes from a user or a watched program. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A copy that is valid UTF-8 and cannot act on a terminal: control and direction characters are
 * spelled as escapes. */
char *text_printable(const char *text);

/* Whether two keys are the same but for letter case, '-' and '_'. */
bool text_same_key(const char *a, const char *b);

/* The edit distance between two words, ignoring letter case. Reads at most 128 bytes of each. */
unsigned text_distance(const char *a, const char *b);

/* The word in the NULL-terminated `candidates` that is nearest to `word`. */
const char *text_nearest(const char *word, const char *const *candidates);

/* Whether `text` matches one of the shell patterns in `globs`. */
bool text_matches_any(const GPtrArray *globs, const char *text);
