/* Polling the marker channels of the watched processes. */
#pragma once

#include "watch/state.h"

void markers_poll(struct recorder *recorder, struct process *process);

/* Stores the spans that a thread has open, for a window that is about to be cut. */
void markers_store_open(struct recorder *recorder, struct process *process, uint32_t tid);

/* As read_marker() of a capture sink. */
uint32_t markers_read_word(void *recorder, uint32_t pid, uint64_t address);
