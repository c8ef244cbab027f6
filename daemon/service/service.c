#include "service/service.h"

#include <string.h>
#include <systemd/sd-daemon.h>

#include "common/clock.h"
#include "common/installation.h"
#include "common/log.h"
#include "config/keys.h"
#include "service/access.h"
#include "service/endpoint.h"
#include "service/hook.h"
#include "service/journal.h"
#include "service/listener.h"
#include "service/methods.h"
#include "service/metrics.h"

/* Of MemoryMax. The recorder leaves a fifth for this and for the window that it is cutting. */
#define UNWRITTEN_SHARE 10

/* A request that goes through two steps. */
struct relay {
    struct service *service;
    struct completion last;
};

static struct completion relayed(void (*step)(void *, const char *, const GError *),
                                 struct service *service, struct completion last) {
    struct relay *relay = g_new(struct relay, 1);
    *relay = (struct relay){.service = service, .last = last};
    return (struct completion){.call = step, .user = relay};
}

static void on_notice(void *user, const char *text) {
    struct service *service = user;
    if (!service->flags->quiet)
        log_warning("%s", text);
    server_signal(service->server, "Notice", (const char *const[]){text, NULL});
}

static void on_spike(void *user, const struct stored_spike *spike) {
    struct service *service = user;
    g_autoptr(GPtrArray) fields = journal_fields(spike, service->config->store);
    if (service->to_journal)
        journal_send(fields);
    else
        log_info("%s", strchr(fields->pdata[0], '=') + 1);
    tally_add(service->tally, spike);
    hook_run(service->hook, spike);
    const char *verdict = spike->verdict ? json_compact(spike->verdict) : "";
    if (!spike->recovered)
        server_signal(service->server, "Spike", (const char *const[]){spike->id, verdict, NULL});
}

struct status *service_status(struct service *service) {
    struct status *status = g_new(struct status, 1);
    *status = (struct status){
        .recorder = recorder_status(service->recorder),
        .now_ns = monotonic_ns(),
        .uptime_ns = monotonic_ns() - service->started_ns,
        .limits = service->config->recorder,
        .usage = usage_now(),
        .store = store_status(service->store),
        .failures = lineup_failures(service->lineup),
        .hook_failures = hook_failures(service->hook),
        .config_error = service->config_error,
    };
    return status;
}

static char *make_metrics_page(void *user) {
    struct service *service = user;
    AUTO(status) status = service_status(service);
    return metrics_page(status, service->tally);
}

struct config *flags_load_config(const struct flags *flags, GError **error) {
    AUTO(config) config = NULL;
    if (flags->config || !flags->socket)
        config = config_load(flags->config ? flags->config : DEFAULT_CONFIG, !flags->config, error);
    else
        config = config_new();
    if (!config || (flags->capture && !daemon_key_set(config, "--capture", flags->capture, error)))
        return NULL;
    config->store_limits.unwritten_bytes = config->recorder.memory_bytes / UNWRITTEN_SHARE;
    if (flags->socket) {
        g_free(config->socket);
        config->socket = g_strdup(flags->socket);
    }
    if (flags->store) {
        g_free(config->store);
        config->store = g_canonicalize_filename(flags->store, NULL);
    }
    return g_steal_pointer(&config);
}

static void on_applied(void *user, const char *result, const GError *error) {
    g_autofree struct relay *relay = user;
    sd_notify(false, "READY=1");
    complete(&relay->last, result, error);
}

/* A port that is taken is no reason to stop recording. */
static void apply(struct service *service, struct completion applied) {
    const struct config *config = service->config;
    hook_configure(service->hook, config->on_spike, config->on_spike_timeout_ns);
    g_autoptr(GError) error = NULL;
    if (config->metrics && !service->endpoint)
        service->endpoint =
            endpoint_new(service->event, config->metrics, make_metrics_page, service, &error);
    if (error) {
        on_notice(service, error->message);
        service->config_error = g_strdup(error->message);
        complete(&applied, NULL, error);
    }
    lineup_apply(service->lineup, config, relayed(on_applied, service, applied));
}

static void keep_until_restart(struct service *service, const char *key, char **fresh,
                               const char *running) {
    if (strcmp(*fresh, running) == 0)
        return;
    g_autofree char *text = g_strdup_printf("%s= stays %s until spiked is restarted", key, running);
    on_notice(service, text);
    g_free(*fresh);
    *fresh = g_strdup(running);
}

void service_reload(struct service *service, struct completion reloaded) {
    g_clear_pointer(&service->config_error, g_free);
    g_autoptr(GError) error = NULL;
    struct config *fresh = flags_load_config(service->flags, &error);
    if (!fresh) {
        g_prefix_error(&error, "the old configuration stays in force: ");
        service->config_error = g_strdup(error->message);
        log_error("%s", error->message);
        complete(&reloaded, NULL, error);
        return;
    }
    sd_notify(false, "RELOADING=1");
    AUTO(config) old = service->config;
    keep_until_restart(service, "Socket", &fresh->socket, old->socket);
    keep_until_restart(service, "Store", &fresh->store, old->store);
    if (g_strcmp0(fresh->metrics, old->metrics) != 0)
        g_clear_pointer(&service->endpoint, endpoint_free);
    service->config = fresh;
    recorder_set_limits(service->recorder, &fresh->recorder);
    store_set_limits(service->store, &fresh->store_limits);
    log_info("reloaded the configuration");
    apply(service, reloaded);
}

static void on_submitted(void *user, const char *result, const GError *error) {
    g_autofree struct relay *relay = user;
    if (error)
        complete(&relay->last, result, error);
    else
        store_flush(relay->service->store, relay->last);
}

void service_flush(struct service *service, struct completion flushed) {
    recorder_flush(service->recorder, relayed(on_submitted, service, flushed));
}

static bool open_store(struct service *service, gid_t group, GError **error) {
    g_autofree char *finalizer = installed_path(INSTALLED_CTL, error);
    struct store_setup setup = {
        .path = service->config->store,
        .finalizer = finalizer,
        .group = group,
        .limits = service->config->store_limits,
        .listener = {.spike = on_spike, .notice = on_notice, .user = service},
    };
    service->store = finalizer ? store_new(service->event, &setup, error) : NULL;
    return service->store != NULL;
}

static bool assemble(struct service *service, GError **error) {
    const struct config *config = service->config;
    struct notice_sink notices = {.call = on_notice, .user = service};
    gid_t group = access_group();
    access_set_umask(group);
    service->hook = hook_new(service->event, config->store, notices);
    service->tally = tally_new();
    service->listener = listener_new(config->socket, group, error);
    if (!service->listener || !open_store(service, group, error))
        return false;
    service->recorder =
        recorder_new(service->event, service->store, &config->recorder, notices, error);
    if (!service->recorder)
        return false;
    service->lineup = lineup_new(service->recorder, notices);
    service->server =
        server_new(service->event, service->listener->fd, group, service_methods, service, error);
    return service->server != NULL;
}

struct service *service_new(sd_event *event, const struct flags *flags, GError **error) {
    AUTO(service) service = g_new(struct service, 1);
    *service = (struct service){.event = event,
                                .flags = flags,
                                .config = flags_load_config(flags, error),
                                .started_ns = monotonic_ns(),
                                .to_journal = !flags->quiet && journal_is_standard_error()};
    if (service->to_journal)
        log_use_journal();
    if (!service->config || !assemble(service, error))
        return NULL;
    log_info("version " SPIKED_VERSION " is listening on %s and stores in %s",
             service->listener->path ? service->listener->path : "the socket it was given",
             service->config->store);
    apply(service, (struct completion){0});
    return g_steal_pointer(&service);
}

void service_free(struct service *service) {
    if (!service)
        return;
    endpoint_free(service->endpoint);
    if (service->recorder)
        recorder_free(service->recorder);
    lineup_free(service->lineup);
    store_free(service->store);
    hook_free(service->hook);
    tally_free(service->tally);
    server_free(service->server);
    listener_free(service->listener);
    config_free(service->config);
    g_free(service->config_error);
    g_free(service);
}
