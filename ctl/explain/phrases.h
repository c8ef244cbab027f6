/* Findings in words. What is appended is not escaped yet. */
#pragma once

#include "explain/verdict.h"

/* "waited 405 ms for a lock" */
void phrase_loss(GString *text, const struct history *history, const struct finding *finding);

/* "waiting for a lock" */
void phrase_activity(GString *text, const struct history *history, const struct finding *finding);

/* "; also computed for 120 ms", or nothing. */
void phrase_second_cause(GString *text, const struct finding *finding);

/* "released by log-flush", with `with_id` "released by log-flush (4121)". A thread of another
 * process always comes with that process. */
void phrase_relation(GString *text, const struct verdict *verdict, guint index, bool with_id);

/* The innermost frame that holds for most of the time and is the program's own, or NULL. */
const struct frame *finding_place(const struct finding *finding);

/* The whole verdict in one printable line. */
char *phrase_summary(const struct verdict *verdict);
