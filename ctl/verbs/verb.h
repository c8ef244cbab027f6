/* What a verb of spikectl is. Each file here defines one, or a few that belong together. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "contract/options.h"

#define EXIT_USAGE 2

/* The options that several verbs share. */
enum verb_takes {
    TAKES_STORE = 1 << 0,
    TAKES_SOCKET = 1 << 1,
    TAKES_JSON = 1 << 2,
    TAKES_OUTPUT = 1 << 3,
    TAKES_WATCH_OPTIONS = 1 << 4,
    TAKES_COMMAND = 1 << 5, /* after "--" */
};

struct invocation {
    char **operands; /* NULL-terminated; their count is within the verb's bounds */
    char **command;  /* what follows "--", or NULL */
    char *store;     /* NULL where not given, like the next two */
    char *socket;
    char *output;
    gboolean json;
    struct watch_options *watch_options;
};

struct verb {
    const char *name;
    const char *operands; /* for the usage line */
    const char *summary;  /* NULL hides it from --help */
    unsigned least_operands;
    unsigned most_operands;
    unsigned takes;
    const GOptionEntry *options; /* its own, or NULL */
    /* Returns the exit status. If it sets an error, the caller prints that. */
    int (*run)(const struct invocation *invocation, GError **error);
};

void verb_register(const struct verb *verb);

#define REGISTER_VERB(verb)                                          \
    __attribute__((constructor)) static void register_##verb(void) { \
        verb_register(&(verb));                                      \
    }
