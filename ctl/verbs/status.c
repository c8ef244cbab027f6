/* The daemon's status: once, or live. */
#include <stdlib.h>

#include "client/client.h"
#include "client/screen.h"
#include "client/status_text.h"
#include "common/clock.h"
#include "common/error.h"
#include "common/quantity.h"
#include "verbs/verb.h"

#define INTERVAL_MIN_NS (100 * MILLISECOND_NS)
#define INTERVAL_MAX_NS (3600 * SECOND_NS)

static uint64_t interval_ns = SECOND_NS;
static uint64_t updates_wanted;

static int run_status(const struct invocation *invocation, GError **error) {
    AUTO(client) client = client_connect(invocation->socket, error);
    g_autoptr(json_object) status = client ? client_status(client, error) : NULL;
    if (!status)
        return EXIT_FAILURE;
    if (invocation->json)
        puts(json_pretty(status));
    else
        status_print(stdout, status);
    return EXIT_SUCCESS;
}

static void draw(struct screen *screen, json_object *status) {
    char *text = NULL;
    size_t size = 0;
    FILE *page = open_memstream(&text, &size);
    if (!page)
        return;
    status_print(page, status);
    fclose(page);
    screen_show(screen, text);
    free(text);
}

static bool print_update(json_object *status, bool json) {
    if (!json)
        status_print(stdout, status);
    puts(json ? json_compact(status) : "");
    return fflush(stdout) == 0;
}

static int run_top(const struct invocation *invocation, GError **error) {
    AUTO(client) client = client_connect(invocation->socket, error);
    if (!client)
        return EXIT_FAILURE;
    AUTO(screen) screen = invocation->json || updates_wanted ? NULL : screen_open();

    for (uint64_t update = 1;; update++) {
        g_autoptr(json_object) status = client_status(client, error);
        if (!status)
            return EXIT_FAILURE;
        if (screen) {
            draw(screen, status);
            if (!screen_wait(screen, interval_ns))
                return EXIT_SUCCESS;
        } else {
            if (!print_update(status, invocation->json) || update == updates_wanted)
                return EXIT_SUCCESS;
            g_usleep(interval_ns / MICROSECOND_NS);
        }
    }
}

static gboolean on_interval(const char *name, const char *value, gpointer data G_GNUC_UNUSED,
                            GError **error) {
    if (!parse_duration(value, &interval_ns, error))
        return FALSE;
    if (interval_ns < INTERVAL_MIN_NS || interval_ns > INTERVAL_MAX_NS)
        return fail(error, "%s: %s is out of range; use 100ms to 1h", name, value);
    return TRUE;
}

static gboolean on_count(const char *name G_GNUC_UNUSED, const char *value,
                         gpointer data G_GNUC_UNUSED, GError **error) {
    return parse_count(value, &updates_wanted, error);
}

static const struct verb status_verb = {
    .name = "status",
    .summary = "Show what the daemon sees and what it costs",
    .takes = TAKES_SOCKET | TAKES_JSON,
    .run = run_status,
};
REGISTER_VERB(status_verb)

static const GOptionEntry top_options[] = {
    {"interval", 0, 0, G_OPTION_ARG_CALLBACK, on_interval, "Time between updates (1s)", "DURATION"},
    {"count", 0, 0, G_OPTION_ARG_CALLBACK, on_count, "Print this many updates, then exit", "N"},
    {0},
};

static const struct verb top_verb = {
    .name = "top",
    .summary = "Show the status live; q quits",
    .takes = TAKES_SOCKET | TAKES_JSON,
    .options = top_options,
    .run = run_top,
};
REGISTER_VERB(top_verb)
