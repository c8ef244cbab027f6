/* Where each record goes: into the ring, to the triggers, or into what is known of a process. */
#pragma once

#include "watch/state.h"

/* A record from the capture source. `user` is the recorder. */
void ingest_record(void *user, const struct record *record);

/* Keeps a record of a watched thread. */
void ingest_store(struct recorder *recorder, const struct process *process,
                  const struct thread *thread, const struct record *record);
