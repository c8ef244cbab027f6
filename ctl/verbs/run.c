/* spikectl run: watch one program with a private daemon. */
#include <errno.h>
#include <stdlib.h>

#include "common/error.h"
#include "contract/snapshot.h"
#include "run/session.h"
#include "snapshot/store.h"
#include "verbs/verb.h"

static bool check_usage(const struct invocation *invocation, char **command, GError **error) {
    if (invocation->operands[0])
        return fail(error, "put -- before the command, as in `spikectl run -- %s`",
                    invocation->operands[0]);
    bool selects = watch_options_select_something(invocation->watch_options);
    if (command && selects)
        return fail(error, "give either a command, or one of --pid, --exe, --comm, --unit and "
                           "--cgroup, but not both");
    return command || selects || fail(error, "say what to watch, with `-- COMMAND` or --pid PID");
}

static int run(const struct invocation *invocation, GError **error) {
    char **command = invocation->command && *invocation->command ? invocation->command : NULL;
    if (!check_usage(invocation, command, error))
        return EXIT_USAGE;

    g_autofree char *store = invocation->store ? g_canonicalize_filename(invocation->store, NULL)
                                               : personal_store_path();
    if (g_mkdir_with_parents(store, STORE_FOLDER_MODE) < 0) {
        error_set(error, errno, "cannot create the store %s (--store names another)", store);
        return EXIT_FAILURE;
    }
    struct session_request request = {
        .command = command,
        .options = invocation->watch_options,
        .store = store,
        .socket_path = invocation->socket,
        .json = invocation->json,
    };
    return session_run(&request, error);
}

static const struct verb run_verb = {
    .name = "run",
    .operands = "(-- COMMAND... | --pid PID)",
    .summary = "Watch one program and print each verdict",
    .most_operands = G_MAXUINT,
    .takes = TAKES_STORE | TAKES_SOCKET | TAKES_JSON | TAKES_WATCH_OPTIONS | TAKES_COMMAND,
    .run = run,
};
REGISTER_VERB(run_verb)
