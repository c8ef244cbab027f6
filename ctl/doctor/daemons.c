#include <fcntl.h>
#include <string.h>

#include "client/health.h"
#include "common/files.h"
#include "doctor/checkup.h"
#include "run/private_daemon.h"

static json_object *status_of_trial(const char *store, GError **error) {
    AUTO(private_daemon) daemon = private_daemon_start(NULL, store, CAPTURE_AUTO, error);
    AUTO(watch_options) options = watch_options_new();
    g_autofree char *pid = g_strdup_printf("%d", getpid());
    watch_options_set(options, "pid", pid, NULL);
    if (!daemon || !client_watch(daemon->client, "doctor", options, error))
        return NULL;
    return client_status(daemon->client, error);
}

static void report_source(struct checkup *checkup, const char *check, const char *who,
                          json_object *status) {
    const char *source = json_get_text(status, "capture");
    const char *limits = json_get_text(status, "capture_limits");
    if (source && limits && *limits)
        checkup_add(checkup, check, FINDING_WARNING,
                    "bpf capture sees everything; it needs root and a kernel with BTF",
                    "%s %s capture: %s", who, source, limits);
    else if (source)
        checkup_pass(checkup, check, "%s %s capture, which sees everything", who, source);
}

void check_capture(struct checkup *checkup) {
    g_autoptr(GError) error = NULL;
    g_autofree char *store = g_dir_make_tmp("spiked-doctor-XXXXXX", &error);
    g_autoptr(json_object) status = store ? status_of_trial(store, &error) : NULL;
    if (store)
        folder_remove_at(AT_FDCWD, store);
    if (status)
        report_source(checkup, "capture", "`spikectl run` would use", status);
    else
        checkup_add(checkup, "capture", FINDING_PROBLEM,
                    "mend the findings above, or run as root on a kernel with BTF",
                    "no capture source works: %s", error->message);
}

static void check_watch(struct checkup *checkup, json_object *watch) {
    const char *name = json_get_text(watch, "name");
    const char *blindness = health_blindness(watch);
    json_object *problems = json_get(watch, "problems", json_type_array);
    bool failed = g_strcmp0(json_get_text(watch, "state"), "failed") == 0;
    for (size_t i = 0; i < json_length(problems); i++)
        checkup_add(checkup, "watch", failed ? FINDING_PROBLEM : FINDING_WARNING,
                    json_object_get_string(json_object_array_get_idx(problems, i)),
                    failed ? "%s could not start" : "%s has a problem", name);
    if (blindness && !failed)
        checkup_add(checkup, "watch", FINDING_WARNING, blindness, "%s sees nothing", name);
    else if (json_length(problems) == 0)
        checkup_pass(checkup, "watch", "%s is watching", name);
}

static void check_status(struct checkup *checkup, json_object *status) {
    const char *version = json_get_text(status, "version");
    if (g_strcmp0(version, SPIKED_VERSION) == 0)
        checkup_pass(checkup, "daemon", "spiked %s is running", version);
    else
        checkup_add(checkup, "daemon", FINDING_WARNING, "restart it: systemctl restart spiked",
                    "spiked is version %s, and spikectl " SPIKED_VERSION, version);
    report_source(checkup, "daemon", "it uses", status);

    const char *config_error = json_get_text(status, "config_error");
    if (config_error)
        checkup_add(checkup, "daemon", FINDING_WARNING, "mend that, then `spikectl reload`", "%s",
                    config_error);
    const char *store_error =
        json_get_text(json_get(status, "snapshots", json_type_object), "last_error");
    if (store_error)
        checkup_add(checkup, "store", FINDING_PROBLEM,
                    "give the store room and write access, or raise the finalizer's limits", "%s",
                    store_error);
    json_object *watches = json_get(status, "watches", json_type_array);
    for (size_t i = 0; i < json_length(watches); i++)
        check_watch(checkup, json_object_array_get_idx(watches, i));
}

void check_daemon(struct checkup *checkup, const char *socket_path) {
    g_autoptr(GError) error = NULL;
    AUTO(client) client = client_connect(socket_path, &error);
    json_object *status = client ? client_status(client, &error) : NULL;
    json_object_object_add(checkup->facts, "status", status);
    if (status)
        check_status(checkup, status);
    else
        checkup_add(checkup, "daemon", socket_path ? FINDING_PROBLEM : FINDING_WARNING,
                    error->message, "no daemon answers; `spikectl run` needs none");
}
