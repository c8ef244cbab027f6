/* spiked: parses the command line, then runs the event loop until a signal ends it. */
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "common/error.h"
#include "common/log.h"
#include "runtime/timer.h"
#include "service/hook.h"
#include "service/service.h"

#define EXIT_USAGE 2
#define LAST_FLUSH_NS (3 * SECOND_NS)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_event, sd_event_unref)

struct command_line {
    struct flags flags;
    gboolean check_config;
    gboolean version;
};

struct lifetime {
    struct service *service;
    sd_event_source *deadline; /* set once it is stopping */
};

static bool parse(int argc, char **argv, struct command_line *line, GError **error) {
    struct flags *flags = &line->flags;
    const GOptionEntry entries[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &flags->config,
         "Read this file and FILE.d (" DEFAULT_CONFIG ")", "FILE"},
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &flags->socket,
         "Listen here, and read no configuration but --config", "PATH"},
        {"store", 0, 0, G_OPTION_ARG_FILENAME, &flags->store, "Keep snapshots here", "DIR"},
        {"capture", 0, 0, G_OPTION_ARG_STRING, &flags->capture,
         "Where the evidence comes from (auto)", "auto|bpf|perf|proc"},
        {"quiet", 0, 0, G_OPTION_ARG_NONE, &flags->quiet, "Log only errors", NULL},
        {"check-config", 0, 0, G_OPTION_ARG_NONE, &line->check_config,
         "Check the configuration and exit", NULL},
        {"version", 0, 0, G_OPTION_ARG_NONE, &line->version, "Print the version and exit", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "Record latency spikes. Control it with spikectl.");
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse(context, &argc, &argv, &cause))
        return fail(error, "%s (see spiked --help)", cause->message);
    if (argc == 2 && line->check_config && !flags->config)
        flags->config = g_strdup(argv[--argc]);
    return argc == 1 || fail(error, "unexpected argument '%s' (see spiked --help)", argv[1]);
}

static bool check_config(const struct flags *flags, GError **error) {
    AUTO(config) config = flags_load_config(flags, error);
    if (!config)
        return false;
    if (flags->quiet)
        return true;
    printf("The configuration is valid and has %u watch%s.\n", config->watches->len,
           config->watches->len == 1 ? "" : "es");
    for (guint i = 0; i < config->watches->len; i++) {
        const struct configured_watch *watch = config->watches->pdata[i];
        printf("  %s:", watch->name);
        for (guint option = 0; option < watch->options->given->len; option++)
            printf(" %s", (const char *)watch->options->given->pdata[option]);
        putchar('\n');
    }
    return true;
}

static void on_hooks_done(void *user, const char *result G_GNUC_UNUSED,
                          const GError *error G_GNUC_UNUSED) {
    struct service *service = user;
    sd_event_exit(service->event, 0);
}

static void on_flushed(void *user, const char *result G_GNUC_UNUSED,
                       const GError *error G_GNUC_UNUSED) {
    struct service *service = user;
    hook_flush(service->hook, (struct completion){.call = on_hooks_done, .user = service});
}

static int on_stop(sd_event_source *source G_GNUC_UNUSED,
                   const struct signalfd_siginfo *signal G_GNUC_UNUSED, void *data) {
    struct lifetime *lifetime = data;
    struct service *service = lifetime->service;
    sd_notify(false, "STOPPING=1");
    /* A timer without a handler ends the loop. */
    if (lifetime->deadline ||
        timer_restart(service->event, &lifetime->deadline, LAST_FLUSH_NS, NULL, NULL) < 0)
        return sd_event_exit(service->event, 0);
    service_flush(service, (struct completion){.call = on_flushed, .user = service});
    return 0;
}

static int on_hangup(sd_event_source *source G_GNUC_UNUSED,
                     const struct signalfd_siginfo *signal G_GNUC_UNUSED, void *data) {
    struct lifetime *lifetime = data;
    if (!lifetime->deadline)
        service_reload(lifetime->service, (struct completion){0});
    return 0;
}

static int handle_signals(sd_event *event, struct lifetime *lifetime) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    const int handled[] = {SIGTERM, SIGINT, SIGHUP};
    int r = 0;
    for (size_t i = 0; r >= 0 && i < G_N_ELEMENTS(handled); i++) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, handled[i]);
        sigprocmask(SIG_BLOCK, &one, NULL);
        r = sd_event_add_signal(event, NULL, handled[i], handled[i] == SIGHUP ? on_hangup : on_stop,
                                lifetime);
    }
    return r;
}

static void prepare_descriptors(void) {
    /* Nothing of ours may take the place of a standard stream that is closed. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static bool serve(const struct flags *flags, GError **error) {
    prepare_descriptors();
    struct lifetime lifetime = {0};
    g_autoptr(sd_event) event = NULL;
    int r = sd_event_default(&event);
    if (r >= 0)
        r = handle_signals(event, &lifetime);
    if (r >= 0)
        r = sd_event_set_watchdog(event, true);
    if (r < 0)
        return fail_errno(error, -r, "cannot set up the event loop");

    AUTO(service) service = service_new(event, flags, error);
    if (!service)
        return false;
    lifetime.service = service;
    r = sd_event_loop(event);
    sd_event_source_disable_unref(lifetime.deadline);
    return r >= 0 || fail_errno(error, -r, "the event loop failed");
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8");
    struct command_line line = {0};
    g_autoptr(GError) error = NULL;
    bool parsed = parse(argc, argv, &line, &error);
    if (line.flags.quiet)
        log_set_threshold(LOG_ERR);
    if (parsed && line.version)
        puts("spiked " SPIKED_VERSION);
    else if (parsed && line.check_config)
        check_config(&line.flags, &error);
    else if (parsed)
        serve(&line.flags, &error);

    if (error)
        log_error("%s", error->message);
    g_free(line.flags.config);
    g_free(line.flags.socket);
    g_free(line.flags.store);
    g_free(line.flags.capture);
    return !parsed ? EXIT_USAGE : error ? EXIT_FAILURE : EXIT_SUCCESS;
}
