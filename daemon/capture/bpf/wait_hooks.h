/* The hooks on epoll, poll, select and io_uring, which only the `loop` trigger needs.
 *
 * Where kprobes are cheap there is one on each of those calls. Elsewhere it takes the tracepoint
 * that every system call on the host passes. */
#pragma once

#include "capture/bpf/loader.h"

struct wait_hooks;

struct wait_hooks *wait_hooks_attach(struct programs *programs, GError **error);

/* Returns at once. Kprobes go within about a second. */
void wait_hooks_free(struct wait_hooks *hooks);
