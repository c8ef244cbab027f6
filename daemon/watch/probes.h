/* The function and USDT triggers: keeping their probes in each process as it loads modules. */
#pragma once

#include "watch/state.h"

/* Sets up the watch's triggers of these kinds. */
bool probes_start(struct recorder *recorder, struct watch *watch, GError **error);
void probes_stop(struct watch *watch);

/* Places the probes that are missing, and turns off those that cost too much. */
void probes_update(struct recorder *recorder, struct watch *watch);

/* Whether files are still being searched or probes placed. */
bool probes_are_pending(const struct watch *watch);

/* Fails if a symbol is missing from the modules that it should be in. */
bool probes_check_found(const struct watch *watch, GError **error);

void probes_note_caller(struct recorder *recorder, const struct process *process,
                        const struct record_caller *record);
void probes_forget_process(struct recorder *recorder, const struct process *process);

/* Appends a sentence for each trigger that does not work. */
void probes_list_problems(const struct watch *watch, GPtrArray *problems);
