/* A program that makes the marker calls it is told to; see script.c. */
#pragma once

#include <string.h>

#include "workload.h"

/* A verb with up to two operands, which are "" if absent. */
struct command {
    const char *verb;
    const char *first;
    const char *second;
};

static inline bool is(struct command command, const char *verb) {
    return strcmp(command.verb, verb) == 0;
}

static inline long long number(const char *text) {
    return strtoll(text, NULL, 0);
}

/* From spiked_calls.c or itt_calls.c, in the program or a plugin. False for an unknown verb. */
bool call_marker(struct command command);
