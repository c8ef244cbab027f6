/* The whole verdict in one line. */
#pragma once

#include "explain/verdict.h"

/* Printable, and the caller's to free. */
char *sentence_of_verdict(const struct verdict *verdict);
