#include "client/remote.h"

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

#include "common/error.h"

#define HOST_SYNTAX "^(?!-)([^\\s/]+@)?(?|\\[([^\\s\\]]+)\\]|([\\w.][\\w.-]*))(?::(\\d+))?\\z"

/* ssh hands its command to a shell. */
static char *shell_command(char *const *arguments) {
    GString *command = g_string_new("spikectl");
    for (char *const *argument = arguments; *argument; argument++) {
        g_autofree char *quoted = g_shell_quote(*argument);
        g_string_append_printf(command, " %s", quoted);
    }
    return g_string_free(command, FALSE);
}

void remote_execute(const char *host, char *const *arguments, GError **error) {
    g_autoptr(GRegex) syntax = g_regex_new(HOST_SYNTAX, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(syntax, host, 0, &match)) {
        error_set(error, 0, "--host: '%s' is not of the form [USER@]HOST[:PORT]", host);
        return;
    }
    g_autofree char *destination = g_match_info_expand_references(match, "\\1\\2", NULL);
    g_autofree char *port = g_match_info_fetch(match, 3);
    g_autofree char *command = shell_command(arguments);

    /* A terminal over there lets `top`, the pager and Ctrl-C work, but would alter piped bytes. */
    bool interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "ssh", interactive ? "-xt" : "-xT", NULL);
    if (port && *port)
        g_strv_builder_add_many(builder, "-p", port, NULL);
    g_strv_builder_add_many(builder, "--", destination, command, NULL);
    g_auto(GStrv) ssh = g_strv_builder_end(builder);
    execvp(ssh[0], ssh);
    error_set(error, errno, "--host needs ssh (package openssh-client), which cannot be run");
}
