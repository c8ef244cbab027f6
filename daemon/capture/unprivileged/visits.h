/* Visiting every thread of a process, off the event loop. */
#pragma once

#include "capture/unprivileged/state.h"

/* As survey() of a capture source. */
void visits_survey(struct poller *poller, uint32_t pid, enum survey_kind kind,
                   struct completion done);

/* Finds the threads that came or went unseen, but never so often that it keeps a thread busy. */
void visits_relist(struct poller *poller, struct target *target);
