/* Findings in words. What is appended is not escaped yet. */
#pragma once

#include "explain/verdict.h"

/* "waited 405 ms for a lock" */
void phrase_loss(GString *text, const struct history *history, const struct finding *finding);

/* "waiting for a lock" */
void phrase_activity(GString *text, const struct history *history, const struct finding *finding);

/* "; also computed for 120 ms", or nothing. */
void phrase_second_cause(GString *text, const struct finding *finding);

/* "thread log-flush", or "thread 4121" where the name would not tell it from another. */
void phrase_thread(GString *text, const struct verdict *verdict, uint32_t tid, const char *name);

/* "released by log-flush", with `with_id` "released by log-flush (4121)". A thread of another
 * process always comes with that process. */
void phrase_relation(GString *text, const struct verdict *verdict, guint index, bool with_id);

/* " (fdatasync)", or nothing where the cause implies the system call. */
void phrase_call(GString *text, const struct finding *finding);
