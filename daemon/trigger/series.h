/* The spans of one name in one watch: how long they usually take, and what counts as a spike. */
#pragma once

#include <glib.h>

#include "contract/options.h"
#include "trigger/histogram.h"

/* Later names of each trigger share one series, so a program that invents names costs no more. */
#define SERIES_MAX 256
#define SERIES_OVERFLOW_NAME "(others)"

struct series {
    enum trigger_kind trigger;
    char *name;
    uint64_t threshold_ns;
    struct histogram all;
    struct histogram recent; /* what `auto` learns from */
    uint64_t learned_count;  /* of `recent`, when the threshold was set */
};

struct series_table;

/* Keeps `options`. */
struct series_table *series_table_new(const struct watch_options *options);
void series_table_free(struct series_table *table);
DEFINE_AUTO(series_table)

/* Makes it if it is new. It lives as long as the table. */
struct series *series_find(struct series_table *table, enum trigger_kind trigger, const char *name);

/* struct series, in order of appearance. */
const GPtrArray *series_list(const struct series_table *table);

/* The lowest threshold that a span of this trigger can have now, a new name's included. */
uint64_t series_lowest_threshold(const struct series_table *table, enum trigger_kind trigger);

void series_count(struct series *series, uint64_t duration_ns);
void series_count_many(struct series *series, const struct histogram *durations);

/* Lets the counts move an `auto` threshold. Judge a span first, or it raises its own bar. */
void series_learn(const struct series_table *table, struct series *series);

/* 0 while too few were seen. */
uint64_t series_typical_ns(const struct series *series);
