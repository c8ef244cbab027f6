/* spikectl: finds the verb, parses its options and runs it. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/remote.h"
#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "verbs/verb.h"

#define VERBS_MAX 32

static const struct verb *verbs[VERBS_MAX + 1];
static size_t verb_count;

void verb_register(const struct verb *verb) {
    g_assert(verb_count < VERBS_MAX);
    verbs[verb_count++] = verb;
}

static void print_verbs(const char *heading, bool of_daemon) {
    printf("\n%s\n", heading);
    for (const struct verb **verb = verbs; *verb; verb++) {
        g_autofree char *usage = g_strjoin(" ", (*verb)->name, (*verb)->operands, NULL);
        if ((*verb)->summary && of_daemon == (((*verb)->takes & TAKES_SOCKET) != 0))
            printf("  %-31s %s\n", usage, (*verb)->summary);
    }
}

static void print_help(void) {
    puts("Usage: spikectl [--host [USER@]HOST[:PORT]] VERB [OPTIONS]\n\n"
         "Catch latency spikes and say why they happened. To begin:\n"
         "  spikectl run --threshold 50ms -- ./program");
    print_verbs("Recording:", true);
    print_verbs("Reading:", false);
    puts("\n`spikectl VERB --help` lists a verb's options. --host runs the verb through ssh.");
}

static bool takes_value(const char *option) {
    if (g_strv_contains((const char *const[]){"--store", "--socket", "--output", "-o", NULL},
                        option))
        return true;
    if (!g_str_has_prefix(option, "--"))
        return false;
    for (size_t i = 0; watch_option_at(i); i++)
        if (strcmp(watch_option_at(i)->name, option + 2) == 0)
            return watch_option_at(i)->value_name != NULL;
    for (const struct verb **verb = verbs; *verb; verb++)
        for (const GOptionEntry *own = (*verb)->options; own && own->long_name; own++)
            if (strcmp(own->long_name, option + 2) == 0)
                return own->arg != G_OPTION_ARG_NONE && !(own->flags & G_OPTION_FLAG_NO_ARG);
    return false;
}

/* The argument after `at` and its value, or NULL where spikectl's own arguments end. */
static char **next_argument(char **at) {
    at += takes_value(*at) && at[1] ? 2 : 1;
    return *at && strcmp(*at, "--") != 0 ? at : NULL;
}

static char *take_argument(char **at) {
    char *taken = *at;
    memmove(at, at + 1, g_strv_length(at) * sizeof *at);
    return taken;
}

/* Takes --host out of the arguments. NULL if it is not there. */
static const char *take_host(char **arguments) {
    for (char **at = next_argument(arguments); at; at = next_argument(at)) {
        if (g_str_has_prefix(*at, "--host="))
            return take_argument(at) + strlen("--host=");
        if (strcmp(*at, "--host") == 0 || strcmp(*at, "-H") == 0) {
            take_argument(at);
            return *at ? take_argument(at) : "";
        }
    }
    return NULL;
}

/* Takes the verb out of the arguments. Options may stand before it. */
static const struct verb *take_verb(char **arguments, GError **error) {
    char **at = next_argument(arguments);
    while (at && **at == '-')
        at = next_argument(at);
    if (!at) {
        error_set(error, 0, "no verb given; see spikectl --help");
        return NULL;
    }

    const char *name = take_argument(at);
    const char *names[VERBS_MAX + 1] = {0};
    for (size_t i = 0; i < verb_count; i++) {
        if (strcmp(verbs[i]->name, name) == 0)
            return verbs[i];
        names[i] = verbs[i]->name;
    }
    error_set(error, 0, "unknown verb '%s'; did you mean '%s'?", name, text_nearest(name, names));
    return NULL;
}

static gboolean on_watch_option(const char *name, const char *value, gpointer data,
                                GError **error) {
    struct invocation *invocation = data;
    if (watch_options_set(invocation->watch_options, name, value ? value : "yes", error))
        return TRUE;
    g_prefix_error(error, "%s: ", name);
    return FALSE;
}

static void add_option(GOptionGroup *group, GOptionEntry entry) {
    g_option_group_add_entries(group, (GOptionEntry[]){entry, {0}});
}

static GOptionGroup *options_of(const struct verb *verb, struct invocation *invocation) {
    GOptionGroup *group = g_option_group_new(verb->name, "", "", invocation, NULL);
    if (verb->takes & TAKES_STORE)
        add_option(group, (GOptionEntry){"store", 0, 0, G_OPTION_ARG_FILENAME, &invocation->store,
                                         "Where the snapshots are", "DIR"});
    if (verb->takes & TAKES_SOCKET)
        add_option(group, (GOptionEntry){"socket", 0, 0, G_OPTION_ARG_FILENAME, &invocation->socket,
                                         "The daemon's control socket", "PATH"});
    if (verb->takes & TAKES_OUTPUT)
        add_option(group, (GOptionEntry){"output", 'o', 0, G_OPTION_ARG_FILENAME,
                                         &invocation->output, "Write to this file", "FILE"});
    if (verb->takes & TAKES_JSON)
        add_option(group, (GOptionEntry){"json", 0, 0, G_OPTION_ARG_NONE, &invocation->json,
                                         "Print JSON", NULL});
    if (verb->options)
        g_option_group_add_entries(group, verb->options);

    for (size_t i = 0; (verb->takes & TAKES_WATCH_OPTIONS) && watch_option_at(i); i++) {
        const struct option_spec *spec = watch_option_at(i);
        int flags = spec->value_name ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG;
        add_option(group, (GOptionEntry){spec->name, 0, flags, G_OPTION_ARG_CALLBACK,
                                         on_watch_option, spec->help, spec->value_name});
    }
    return group;
}

static char **split_off_command(char **arguments) {
    for (char **at = arguments; *at; at++) {
        if (strcmp(*at, "--") == 0) {
            *at = NULL;
            return at + 1;
        }
    }
    return NULL;
}

static bool parse(const struct verb *verb, char **arguments, struct invocation *invocation,
                  GError **error) {
    if (verb->takes & TAKES_COMMAND)
        invocation->command = split_off_command(arguments);

    g_autofree char *program = g_strconcat("spikectl ", verb->name, NULL);
    g_set_prgname(program);
    g_autoptr(GOptionContext) context = g_option_context_new(verb->operands);
    g_option_context_set_summary(context, verb->summary);
    g_option_context_set_main_group(context, options_of(verb, invocation));

    int count = (int)g_strv_length(arguments);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse(context, &count, &arguments, &cause))
        return fail(error, "%s (see %s --help)", cause->message, program);

    arguments[count] = NULL;
    invocation->operands = arguments + 1;
    unsigned operands = (unsigned)count - 1;
    if (operands < verb->least_operands || operands > verb->most_operands)
        return fail(error, "usage: %s [OPTIONS] %s", program, verb->operands ? verb->operands : "");
    watch_options_complete(invocation->watch_options);
    return true;
}

static int run(char **arguments, GError **error) {
    const struct verb *verb = take_verb(arguments, error);
    if (!verb)
        return EXIT_USAGE;

    AUTO(watch_options) watch_options = watch_options_new();
    struct invocation invocation = {.watch_options = watch_options};
    bool parsed = parse(verb, arguments, &invocation, error);
    int status = parsed ? verb->run(&invocation, error) : EXIT_USAGE;
    g_free(invocation.store);
    g_free(invocation.socket);
    g_free(invocation.output);
    return status;
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8");
    const char *host = argc > 1 ? take_host(argv) : NULL;
    const char *first = argc > 1 && argv[1] ? argv[1] : "";
    g_autoptr(GError) error = NULL;
    int status = EXIT_SUCCESS;
    if (host)
        remote_execute(host, argv + 1, &error);
    else if (strcmp(first, "--version") == 0)
        puts("spikectl " SPIKED_VERSION);
    else if (g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, first))
        print_help();
    else
        status = run(argv, &error);

    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        error_set(&error, errno, "cannot write the output");
    if (error)
        log_error("%s", error->message);
    return error && status == EXIT_SUCCESS ? EXIT_FAILURE : status;
}
