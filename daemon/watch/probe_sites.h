/* Where in each file the probes of one function or USDT trigger go. A sandboxed child reads the
 * files, each once, since they are untrusted. */
#pragma once

#include <systemd/sd-event.h>

#include "capture/plan.h"
#include "contract/options.h"
#include "process/held_files.h"

struct site {
    uint64_t offset;
    uint64_t semaphore;
    enum probe_role role;
};

struct probe_sites;

/* Keeps `spec`. Calls `changed` when it has learned something. */
struct probe_sites *probe_sites_new(sd_event *event, const struct trigger_spec *spec,
                                    void (*changed)(void *user), void *user);
void probe_sites_free(struct probe_sites *sites);

/* Has the file searched, unless it already was. */
void probe_sites_want(struct probe_sites *sites, struct held_file *file);

/* Starts on the files that are wanted. */
void probe_sites_search(struct probe_sites *sites);
bool probe_sites_are_pending(const struct probe_sites *sites);

/* Adds a place that the function returns to. False if it is known, or there are too many. */
bool probe_sites_add_return(struct probe_sites *sites, const struct held_file *file,
                            uint64_t offset);

/* struct site, or NULL if the file has none. */
const GArray *probe_sites_in(const struct probe_sites *sites, const struct held_file *file);

/* Whether any file was searched. */
bool probe_sites_have_searched(const struct probe_sites *sites);

/* NULL if some file has the symbol; else a sentence that says what is there instead. */
char *probe_sites_explain_absence(const struct probe_sites *sites);
