/* Sentences that the outputs share. All are printable, and the caller's to free. */
#pragma once

#include "explain/verdict.h"

/* "studio[4182] thread render: frame studio.render took 412 ms (usually 6.1 ms)" */
char *wording_headline(const struct window_info *info);

/* "released by log-flush (4121): blocked 398 ms on the disk (jbd2_log_wait_commit)" */
char *wording_link(const struct verdict *verdict, guint index);

/* What to try next, or NULL. Not to be freed. */
const char *wording_advice(const struct verdict *verdict);
