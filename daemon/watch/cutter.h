/* Deciding when the window of a spike or dump is complete, and sending it to the store. */
#pragma once

#include "watch/state.h"

enum haste {
    CUT_WHEN_DUE,
    CUT_SOON, /* without waiting out --after */
    CUT_NOW,  /* with whatever there is */
};

/* `thread` and `reason` may be NULL. */
void cutter_queue_dump(struct watch *watch, const struct process *process,
                       const struct thread *thread, const char *reason, uint64_t time_ns,
                       struct completion stored);

/* Returns when it should run again, or UINT64_MAX if nothing is pending. */
uint64_t cutter_run(struct recorder *recorder, struct watch *watch, enum haste haste);
