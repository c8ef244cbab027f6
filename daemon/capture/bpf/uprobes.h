/* Uprobes, added and removed off the event loop: each removal waits for the kernel. */
#pragma once

#include "capture/bpf/loader.h"

struct uprobes;

/* NULL with an error. */
struct uprobes *uprobes_new(struct programs *programs, sd_event *event, GError **error);
void uprobes_free(struct uprobes *uprobes);

void uprobes_add(struct uprobes *uprobes, const struct probe_site *site, struct completion done);
void uprobes_remove(struct uprobes *uprobes, uint32_t serial);
