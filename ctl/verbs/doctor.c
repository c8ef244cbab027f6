/* Checks whether spikes can be caught and explained here. */
#include <errno.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/log.h"
#include "common/quantity.h"
#include "doctor/checkup.h"
#include "verbs/verb.h"

static pid_t chosen_pid;

static gboolean on_pid(const char *name, const char *value, gpointer data G_GNUC_UNUSED,
                       GError **error) {
    uint64_t pid = 0;
    if (!parse_count(value, &pid, NULL) || pid == 0 || pid > G_MAXINT)
        return fail(error, "%s: '%s' is not a process id", name, value);
    chosen_pid = (pid_t)pid;
    return TRUE;
}

static bool write_bundle(const struct checkup *checkup, const char *path, GError **error) {
    json_set_text(checkup->facts, "version", SPIKED_VERSION);
    json_object_object_add(checkup->facts, "findings", json_object_get(checkup->findings));
    FILE *file = fopen(path, "we");
    bool written = file && fprintf(file, "%s\n", json_pretty(checkup->facts)) > 0;
    if ((file && fclose(file) != 0) || !written)
        return fail_errno(error, errno, "cannot write %s", path);
    log_info("wrote %s; it has paths and names, but no memory of any program", path);
    return true;
}

static int run_doctor(const struct invocation *invocation, GError **error) {
    AUTO(checkup) checkup = checkup_new();
    check_host(checkup);
    check_capture(checkup);
    check_daemon(checkup, invocation->socket);
    if (chosen_pid)
        check_process(checkup, chosen_pid);

    if (invocation->json)
        puts(json_pretty(checkup->findings));
    else
        checkup_print(checkup, stdout);
    fflush(stdout);
    if (invocation->output && !write_bundle(checkup, invocation->output, error))
        return EXIT_FAILURE;
    if (checkup->problems)
        error_set(error, 0, "found %u problem%s", checkup->problems,
                  checkup->problems == 1 ? "" : "s");
    return checkup->problems ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const GOptionEntry doctor_options[] = {
    {"pid", 0, 0, G_OPTION_ARG_CALLBACK, on_pid, "Check this process too", "PID"},
    {0},
};

static const struct verb doctor_verb = {
    .name = "doctor",
    .summary = "Check the kernel, privileges and symbols",
    .takes = TAKES_SOCKET | TAKES_JSON | TAKES_OUTPUT,
    .options = doctor_options,
    .run = run_doctor,
};
REGISTER_VERB(doctor_verb)
