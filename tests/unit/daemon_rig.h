/* An event loop and a temporary folder, for tests of the daemon's parts. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <systemd/sd-event.h>

#include "common/clock.h"
#include "unit.h"

struct rig {
    sd_event *event;
    char *path;
    int folder;
};

extern struct rig rig;

int rig_setup(void **state);
int rig_teardown(void **state);
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

/* Runs the loop until `condition` holds, and fails the test after a minute. */
#define RUN_UNTIL(condition)                                                   \
    for (uint64_t began_ns = monotonic_ns(); !(condition);) {                  \
        assert_true(monotonic_ns() - began_ns < 60 * SECOND_NS);               \
        assert_true(sd_event_run(rig.event, 10 * MILLISECOND_NS / 1000) >= 0); \
    }

/* Names are relative to the folder. Writing creates the folders on the way. */
char *rig_path(const char *name);
void rig_write(const char *name, const char *text);
bool rig_has(const char *name);
void assert_file_holds(const char *name, const char *text);

/* The names in a folder, sorted and joined by spaces. */
void assert_folder_holds(const char *name, const char *names);

void assert_mentions(const char *text, const char *part);
