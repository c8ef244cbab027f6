/* The output of `spikectl list`, from struct summary * or from struct summary_group. */
#pragma once

#include "render/sheet.h"
#include "snapshot/summary.h"

void listing_print(struct sheet *sheet, const GPtrArray *summaries);
void listing_print_groups(struct sheet *sheet, const GArray *groups);

/* An array with one element on each line. */
void listing_print_json(FILE *out, const GPtrArray *summaries);
void listing_print_groups_json(FILE *out, const GArray *groups);
