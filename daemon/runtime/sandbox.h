/* Starting a process with nothing but what it is given. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

struct sandbox {
    char **arguments;
    char **environment;
    char *folder;        /* or NULL */
    int standard[3];     /* its input, output and errors; all above 2 */
    GArray *descriptors; /* int; inherited under the same numbers */
    uint64_t memory_bytes;
    uid_t user; /* as in struct child_request */
    gid_t group;
};

/* The pid, which also names its process group, or -1 with an error. Blocks the calling thread,
 * which must have every signal blocked, until the program is loaded. The process is killed when
 * that thread ends. */
pid_t sandbox_start(const struct sandbox *sandbox, GError **error);
