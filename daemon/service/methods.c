#include "service/methods.h"

#include "common/error.h"
#include "contract/bus.h"
#include "service/service.h"
#include "service/status.h"

#define HANDLED 1

static int reply(sd_bus_message *call, const char *result, const GError *error) {
    g_autofree char *text = error || result ? bus_text(error ? error->message : result) : NULL;
    /* A client that has left is no failure of ours. */
    if (error)
        sd_bus_reply_method_errorf(call, BUS_ERROR_FAILED, "%s", text);
    else
        sd_bus_reply_method_return(call, text ? "s" : "", text);
    return HANDLED;
}

static void on_result(void *call, const char *result, const GError *error) {
    reply(call, result, error);
    sd_bus_message_unref(call);
}

static void on_done(void *call, const char *result G_GNUC_UNUSED, const GError *error) {
    on_result(call, NULL, error);
}

static struct completion reply_when_done(sd_bus_message *call) {
    return (struct completion){.call = on_done, .user = sd_bus_message_ref(call)};
}

/* sd-bus has checked the signature. */
static const char *read_name(sd_bus_message *call) {
    const char *name = "";
    sd_bus_message_read(call, "s", &name);
    return name;
}

static bool read_options(sd_bus_message *call, struct watch_options *options, GError **error) {
    const char *key = NULL;
    const char *value = NULL;
    sd_bus_message_enter_container(call, SD_BUS_TYPE_ARRAY, "(ss)");
    while (sd_bus_message_read(call, "(ss)", &key, &value) > 0) {
        if (!watch_options_set(options, key, value, error)) {
            g_prefix_error(error, "--%s: ", key);
            return false;
        }
    }
    watch_options_complete(options);
    return watch_options_select_something(options) ||
           fail(error,
                "the watch selects no process; give --pid, --exe, --comm, --unit or --cgroup");
}

static int on_watch(sd_bus_message *call, void *data, sd_bus_error *unused G_GNUC_UNUSED) {
    struct service *service = data;
    const char *name = read_name(call);
    AUTO(watch_options) options = watch_options_new();
    g_autoptr(GError) error = NULL;
    if (!watch_name_check(name, &error) || !read_options(call, options, &error))
        return reply(call, NULL, error);
    lineup_forget_failure(service->lineup, name);
    recorder_watch(service->recorder, name, options, WATCH_REQUESTED, reply_when_done(call));
    return HANDLED;
}

static int on_unwatch(sd_bus_message *call, void *data, sd_bus_error *unused G_GNUC_UNUSED) {
    struct service *service = data;
    g_autoptr(GError) error = NULL;
    lineup_unwatch(service->lineup, read_name(call), &error);
    return reply(call, NULL, error);
}

static int on_pause_or_resume(sd_bus_message *call, void *data,
                              sd_bus_error *unused G_GNUC_UNUSED) {
    struct service *service = data;
    bool paused = sd_bus_message_is_method_call(call, NULL, "Pause") > 0;
    g_autoptr(GError) error = NULL;
    recorder_pause(service->recorder, read_name(call), paused, &error);
    return reply(call, NULL, error);
}

static int on_dump(sd_bus_message *call, void *data, sd_bus_error *unused G_GNUC_UNUSED) {
    struct service *service = data;
    recorder_dump(service->recorder, read_name(call),
                  (struct completion){.call = on_result, .user = sd_bus_message_ref(call)});
    return HANDLED;
}

static int on_status(sd_bus_message *call, void *data, sd_bus_error *unused G_GNUC_UNUSED) {
    AUTO(status) status = service_status(data);
    g_autoptr(json_object) json = status_to_json(status);
    return reply(call, json_compact(json), NULL);
}

static int on_reload(sd_bus_message *call, void *data, sd_bus_error *unused G_GNUC_UNUSED) {
    service_reload(data, reply_when_done(call));
    return HANDLED;
}

static int on_flush(sd_bus_message *call, void *data, sd_bus_error *unused G_GNUC_UNUSED) {
    service_flush(data, reply_when_done(call));
    return HANDLED;
}

static int on_subscribe(sd_bus_message *call, void *data, sd_bus_error *unused G_GNUC_UNUSED) {
    struct service *service = data;
    server_subscribe(service->server, sd_bus_message_get_bus(call));
    return reply(call, NULL, NULL);
}

const sd_bus_vtable service_methods[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_METHOD("Watch", "sa(ss)", "", on_watch, 0),
    SD_BUS_METHOD("Unwatch", "s", "", on_unwatch, 0),
    SD_BUS_METHOD("Pause", "s", "", on_pause_or_resume, 0),
    SD_BUS_METHOD("Resume", "s", "", on_pause_or_resume, 0),
    SD_BUS_METHOD("Dump", "s", "s", on_dump, 0),
    SD_BUS_METHOD("Status", "", "s", on_status, 0),
    SD_BUS_METHOD("Reload", "", "", on_reload, 0),
    SD_BUS_METHOD("Flush", "", "", on_flush, 0),
    SD_BUS_METHOD("Subscribe", "", "", on_subscribe, 0),
    SD_BUS_SIGNAL("Spike", "ss", 0),
    SD_BUS_SIGNAL("Notice", "s", 0),
    SD_BUS_VTABLE_END,
};
