/* The OnSpike= command: one run at a time, in a child's sandbox, with the verdict as its input. */
#pragma once

#include "store/store.h"
#include "watch/recorder.h"

struct hook;

struct hook *hook_new(sd_event *event, const char *store, struct notice_sink notices);
void hook_free(struct hook *hook);

/* Copies `command`. NULL turns the hook off. */
void hook_configure(struct hook *hook, char **command, uint64_t timeout_ns);

/* If too many runs wait already, this one is skipped and counts as a failure. */
void hook_run(struct hook *hook, const struct stored_spike *spike);

/* Completes once nothing runs or waits. Only one caller may wait. */
void hook_flush(struct hook *hook, struct completion idle);

uint64_t hook_failures(const struct hook *hook);
