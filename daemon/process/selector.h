/* Whether --exe, --comm, --unit and --cgroup select a process. Values of one option are
 * alternatives; different options must all hold. */
#pragma once

#include "contract/options.h"

/* What selectors look at, read from /proc when first needed. */
struct candidate {
    int folder; /* stays the caller's */
    char name[TASK_NAME_SIZE];
    char *exe;
    GStrv cgroups;
};

void candidate_clear(struct candidate *candidate);

/* Whether the options have any of the four. */
bool selector_is_standing(const struct watch_options *options);

/* True if they have none. */
bool selector_matches(const struct watch_options *options, struct candidate *candidate);
