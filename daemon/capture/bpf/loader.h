/* Loading the kernel programs and attaching them, with errors that name a remedy. */
#pragma once

#include "capture/bpf/kallsyms.h"
#include "programs.skel.h"

/* Loaded, and attached to nothing. `buffer_bytes` is a power of two. NULL with an error. */
struct programs *programs_load(uint64_t buffer_bytes, GError **error);

/* Attaches the hooks that every watch needs. */
bool programs_attach(struct programs *programs, const struct kallsyms *kallsyms, GError **error);

/* Sets an error about `action`, such as "load the capture programs", that failed with `code`. */
bool fail_privileged(GError **error, int code, const char *action);
