/* Running the task iterators: off the event loop, because reading a stack can sleep, and a batch
 * at a time, so that the ring buffer is drained in between. */
#pragma once

#include "capture/bpf/loader.h"

struct surveys;

/* NULL with an error. */
struct surveys *surveys_new(struct programs *programs, const struct capture_request *request,
                            GError **error);
void surveys_free(struct surveys *surveys);

void surveys_start(struct surveys *surveys, uint32_t pid, enum survey_kind kind,
                   struct completion done);
