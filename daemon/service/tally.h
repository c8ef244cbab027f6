/* Verdicts counted by watch and cause. */
#pragma once

#include "store/store.h"

/* The label values, NULL-terminated. A cause that is not among them counts as the last. */
extern const char *const tally_causes[];

struct tally;

struct tally *tally_new(void);
void tally_free(struct tally *tally);

/* A hang counts once, by its first verdict. Dumps do not count. */
void tally_add(struct tally *tally, const struct stored_spike *spike);

uint64_t tally_count(const struct tally *tally, const char *watch, size_t cause);
