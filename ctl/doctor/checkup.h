/* What `spikectl doctor` finds. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "common/auto.h"
#include "common/json.h"

enum finding_level {
    FINDING_OK,
    FINDING_WARNING, /* spikes are caught, with less evidence */
    FINDING_PROBLEM, /* they are not */
};

struct checkup {
    json_object *findings; /* [{check, level, finding, remedy}] */
    json_object *facts;    /* the rest of a bug report */
    unsigned problems;
};

struct checkup *checkup_new(void);
void checkup_free(struct checkup *checkup);
DEFINE_AUTO(checkup)

/* All but FINDING_OK have a remedy. */
void checkup_add(struct checkup *checkup, const char *check, enum finding_level level,
                 const char *remedy, const char *format, ...) G_GNUC_PRINTF(5, 6);
#define checkup_pass(checkup, check, ...) checkup_add(checkup, check, FINDING_OK, NULL, __VA_ARGS__)

void checkup_print(const struct checkup *checkup, FILE *out);

/* The kernel, the caller's privileges and the installation. */
void check_host(struct checkup *checkup);

/* Starts a daemon for a moment, to learn which capture source works and what it cannot see. */
void check_capture(struct checkup *checkup);

/* The daemon at `socket_path`, which is NULL for the system's. */
void check_daemon(struct checkup *checkup, const char *socket_path);

/* Its markers, unwind data and symbols. Reads only /proc and the mapped files. */
void check_process(struct checkup *checkup, pid_t pid);
