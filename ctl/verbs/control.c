/* The verbs that tell a running daemon what to do. */
#include <stdio.h>
#include <stdlib.h>

#include "client/client.h"
#include "common/error.h"
#include "common/log.h"
#include "verbs/verb.h"

static int request(const struct invocation *invocation, const char *method, GError **error) {
    AUTO(client) client = client_connect(invocation->socket, error);
    bool done = client && client_request(client, method, invocation->operands[0], error);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void warn_of_limits(struct client *client) {
    g_autoptr(json_object) status = client_status(client, NULL);
    const char *limits = json_get_text(status, "capture_limits");
    if (limits && *limits)
        log_warning("capture is %s: %s", json_get_text(status, "capture"), limits);
}

static int run_watch(const struct invocation *invocation, GError **error) {
    const char *name = invocation->operands[0];
    if (!watch_name_check(name, error))
        return EXIT_USAGE;
    if (!watch_options_select_something(invocation->watch_options)) {
        error_set(error, 0, "say what to watch with --pid, --exe, --comm, --unit or --cgroup");
        return EXIT_USAGE;
    }
    AUTO(client) client = client_connect(invocation->socket, error);
    if (!client || !client_watch(client, name, invocation->watch_options, error))
        return EXIT_FAILURE;
    warn_of_limits(client);
    return EXIT_SUCCESS;
}

static int run_unwatch(const struct invocation *invocation, GError **error) {
    return request(invocation, "Unwatch", error);
}

static int run_pause(const struct invocation *invocation, GError **error) {
    return request(invocation, "Pause", error);
}

static int run_resume(const struct invocation *invocation, GError **error) {
    return request(invocation, "Resume", error);
}

static int run_reload(const struct invocation *invocation, GError **error) {
    return request(invocation, "Reload", error);
}

static int run_dump(const struct invocation *invocation, GError **error) {
    AUTO(client) client = client_connect(invocation->socket, error);
    g_autofree char *id = client ? client_dump(client, invocation->operands[0], error) : NULL;
    if (!id)
        return EXIT_FAILURE;
    g_autoptr(json_object) answer = json_object_new_object();
    json_set_text(answer, "id", id);
    puts(invocation->json ? json_compact(answer) : id);
    return EXIT_SUCCESS;
}

#define VERB_ON_WATCH(verb_name, verb_summary, also_takes) \
    static const struct verb verb_name##_verb = {          \
        .name = #verb_name,                                \
        .operands = "NAME",                                \
        .summary = (verb_summary),                         \
        .least_operands = 1,                               \
        .most_operands = 1,                                \
        .takes = TAKES_SOCKET | (also_takes),              \
        .run = run_##verb_name,                            \
    };                                                     \
    REGISTER_VERB(verb_name##_verb)

VERB_ON_WATCH(watch, "Have the daemon watch processes", TAKES_WATCH_OPTIONS)
VERB_ON_WATCH(unwatch, "Remove a watch", 0)
VERB_ON_WATCH(pause, "Stop collecting for a while", 0)
VERB_ON_WATCH(resume, "Collect again", 0)
VERB_ON_WATCH(dump, "Store a snapshot of this moment", TAKES_JSON)

static const struct verb reload_verb = {
    .name = "reload",
    .summary = "Have the daemon read its configuration again",
    .takes = TAKES_SOCKET,
    .run = run_reload,
};
REGISTER_VERB(reload_verb)
