/* The command of `spikectl run`: forked at once, so that it can be watched, and executed later. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "common/auto.h"

/* As in a shell. */
#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND 127

struct command {
    pid_t pid;
    int gate; /* -1 once released */
    const char *name;
};

/* Keeps `arguments`. The command gets the collector's variables and `signal_mask`. */
struct command *command_fork(char **arguments, const sigset_t *signal_mask, GError **error);

/* Executes it, and lets `reader` read its memory under Yama. The error's code is exec's errno. */
bool command_release(struct command *command, pid_t reader, GError **error);

/* False while it runs. The status is a shell's: 128 + N after signal N. */
bool command_reap(struct command *command, int *ret_status);

/* A command that was never released exits; one that was is left alone. */
void command_free(struct command *command);
DEFINE_AUTO(command)
