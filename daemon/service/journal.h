/* The log's entry for a spike. */
#pragma once

#include "store/store.h"

/* Whether standard error is the journal, so that its own protocol can be used instead. */
bool journal_is_standard_error(void);

/* "MESSAGE=..." first, then the structured fields. All are printable, and one line each. */
GPtrArray *journal_fields(const struct stored_spike *spike, const char *store);

void journal_send(const GPtrArray *fields);
