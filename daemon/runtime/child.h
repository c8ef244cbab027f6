/* Children of the daemon: no capabilities, low priority, limited time and memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>
#include <systemd/sd-event.h>

/* An open file of a watched program, and its number in contract/child.h's --module-fd. */
struct module_file {
    uint32_t module;
    int fd;
};

struct child_request {
    const char *const *arguments; /* the program's path first; NULL-terminated */
    const GArray *modules; /* struct module_file, passed as --module-fd; NULL for none; not taken */
    GBytes *input;         /* for its standard input, or NULL */
    uint64_t timeout_ns;
    uint64_t memory_bytes; /* 0 for no limit */
    /* The rest may be left zero. */
    const char *folder;           /* where it runs; entered before privileges are dropped */
    const char *const *variables; /* "NAME=value", added to its environment; NULL-terminated */
    uid_t user;                   /* if not 0, a daemon that is root runs it as this user */
    gid_t group;                  /* and in this group */
    bool discard_output;
};

/* Called once, on the event loop, with either the child's standard output or an error that says
 * how it failed (its last line on standard error, a signal, the time limit). Neither is kept. The
 * child is freed when this returns. */
typedef void (*child_done)(void *user, GBytes *output, const GError *error);

struct child;

/* NULL with an error, and then `done` is never called. */
struct child *child_start(sd_event *event, const struct child_request *request, child_done done,
                          void *user, GError **error);

/* Kills and frees a child whose `done` has not been called. It never will be. */
void child_cancel(struct child *child);
