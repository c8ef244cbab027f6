#include "client/client.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-bus.h>

#include "common/clock.h"
#include "common/error.h"
#include "contract/bus.h"

#define GREETING_TIMEOUT_NS (25 * SECOND_NS)
/* Long enough to search a large program for a symbol, or to write to a slow disk. */
#define CALL_TIMEOUT_NS (180 * SECOND_NS)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_bus_message, sd_bus_message_unref)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sd_bus_error, sd_bus_error_free)

struct client {
    sd_bus *bus;
    char *socket_path;
    struct client_listener listener;
};

void client_free(struct client *client) {
    sd_bus_close_unref(client->bus);
    g_free(client->socket_path);
    g_free(client);
}

static const char *remedy_for(int code) {
    if (code == EACCES || code == EPERM || code == ECONNRESET || code == ENOTCONN || code == EPIPE)
        return "only root and the group " ACCESS_GROUP " may control it";
    if (code == ETIMEDOUT || code == EAGAIN)
        return "it may be stopped or stuck; see `systemctl status spiked`";
    return "start it with `systemctl start spiked`, give its --socket, or use `spikectl run`";
}

/* The next two return 0 or a negative errno. */
static int open_bus(struct client *client) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t room = sizeof address.sun_path;
    if (g_strlcpy(address.sun_path, client->socket_path, room) >= room)
        return -ENAMETOOLONG;

    AUTO_FD fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -errno;
    int result = sd_bus_new(&client->bus);
    if (result >= 0)
        result = sd_bus_set_fd(client->bus, fd, fd);
    if (result < 0)
        return result;
    fd_steal(&fd);
    return sd_bus_start(client->bus);
}

/* sd-bus would do this in the first call, but with a time limit of its own. */
static int await_greeting(sd_bus *bus) {
    uint64_t deadline_ns = monotonic_ns() + GREETING_TIMEOUT_NS;
    while (sd_bus_is_ready(bus) <= 0) {
        uint64_t left_ns = minus_or_zero(deadline_ns, monotonic_ns());
        int result = left_ns ? sd_bus_process(bus, NULL) : -ETIMEDOUT;
        if (result == 0)
            result = sd_bus_wait(bus, left_ns / MICROSECOND_NS);
        if (result < 0 && result != -EINTR)
            return result;
    }
    return 0;
}

struct client *client_connect(const char *socket_path, GError **error) {
    AUTO(client) client = g_new0(struct client, 1);
    client->socket_path = g_strdup(socket_path ? socket_path : DEFAULT_SOCKET);
    int result = open_bus(client);
    if (result >= 0)
        result = await_greeting(client->bus);
    if (result >= 0)
        return g_steal_pointer(&client);

    error_set(error, 0, "cannot reach the daemon at %s: %s; %s", client->socket_path,
              g_strerror(-result), remedy_for(-result));
    return NULL;
}

pid_t client_peer(const struct client *client) {
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    getsockopt(sd_bus_get_fd(client->bus), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.pid;
}

static sd_bus_message *new_call(struct client *client, const char *method, const char *name,
                                GError **error) {
    if (name && !watch_name_check(name, error))
        return NULL;
    g_autoptr(sd_bus_message) message = NULL;
    int result = sd_bus_message_new_method_call(client->bus, &message, NULL, BUS_OBJECT,
                                                BUS_INTERFACE, method);
    if (result >= 0 && name)
        result = sd_bus_message_append(message, "s", name);
    if (result >= 0)
        return g_steal_pointer(&message);
    error_set(error, -result, "cannot call the daemon at %s", client->socket_path);
    return NULL;
}

/* Unless `ret_text` is NULL, it gets the string that the method returns. */
static bool call(struct client *client, sd_bus_message *message, char **ret_text, GError **error) {
    g_auto(sd_bus_error) cause = SD_BUS_ERROR_NULL;
    g_autoptr(sd_bus_message) reply = NULL;
    const char *text = NULL;
    int result =
        sd_bus_call(client->bus, message, CALL_TIMEOUT_NS / MICROSECOND_NS, &cause, &reply);
    if (sd_bus_error_has_name(&cause, BUS_ERROR_FAILED))
        return fail(error, "%s", cause.message);
    if (result < 0)
        return fail(error, "the daemon at %s did not answer: %s; see its log", client->socket_path,
                    cause.message ? cause.message : g_strerror(-result));
    if (ret_text && sd_bus_message_read(reply, "s", &text) <= 0)
        return fail(error, "what answers at %s is not spiked", client->socket_path);
    if (ret_text)
        *ret_text = g_strdup(text);
    return true;
}

/* The daemon has a working folder of its own. */
static char *value_for_daemon(const char *key, const char *value) {
    bool is_path = strcmp(key, "search-dir") == 0 ||
                   (strcmp(key, "exe") == 0 &&
                    (g_str_has_prefix(value, "./") || g_str_has_prefix(value, "../")));
    return is_path ? g_canonicalize_filename(value, NULL) : g_strdup(value);
}

bool client_watch(struct client *client, const char *name, const struct watch_options *options,
                  GError **error) {
    g_autoptr(sd_bus_message) message = new_call(client, "Watch", name, error);
    if (!message)
        return false;

    /* A failure here spoils the message, which the call then reports. */
    sd_bus_message_open_container(message, 'a', "(ss)");
    for (guint i = 0; i < options->given->len; i++) {
        g_auto(GStrv) pair = g_strsplit(options->given->pdata[i], "=", 2);
        g_autofree char *value = value_for_daemon(pair[0], pair[1]);
        if (!g_utf8_validate(value, -1, NULL))
            return fail(error, "--%s: '%s' is not UTF-8", pair[0], value);
        sd_bus_message_append(message, "(ss)", pair[0], value);
    }
    sd_bus_message_close_container(message);
    return call(client, message, NULL, error);
}

bool client_request(struct client *client, const char *method, const char *name, GError **error) {
    g_autoptr(sd_bus_message) message = new_call(client, method, name, error);
    return message && call(client, message, NULL, error);
}

static char *ask(struct client *client, const char *method, const char *name, GError **error) {
    g_autoptr(sd_bus_message) message = new_call(client, method, name, error);
    char *text = NULL;
    return message && call(client, message, &text, error) ? text : NULL;
}

char *client_dump(struct client *client, const char *name, GError **error) {
    return ask(client, "Dump", name, error);
}

json_object *client_status(struct client *client, GError **error) {
    g_autofree char *text = ask(client, "Status", NULL, error);
    json_object *status = text ? json_parse(text, strlen(text)) : NULL;
    if (text && !status)
        error_set(error, 0, "the status from %s is not JSON", client->socket_path);
    return status;
}

static int on_message(sd_bus_message *message, void *user, sd_bus_error *error G_GNUC_UNUSED) {
    const struct client_listener *listener = user;
    const char *first = NULL;
    const char *second = NULL;
    if (sd_bus_message_is_signal(message, BUS_INTERFACE, "Spike") > 0 &&
        sd_bus_message_read(message, "ss", &first, &second) > 0)
        listener->spike(listener->user, first, second);
    else if (sd_bus_message_is_signal(message, BUS_INTERFACE, "Notice") > 0 &&
             sd_bus_message_read(message, "s", &first) > 0)
        listener->notice(listener->user, first);
    return 0;
}

bool client_subscribe(struct client *client, sd_event *event, struct client_listener listener,
                      GError **error) {
    client->listener = listener;
    int result = sd_bus_add_filter(client->bus, NULL, on_message, &client->listener);
    if (result >= 0)
        result = sd_bus_attach_event(client->bus, event, SD_EVENT_PRIORITY_NORMAL);
    if (result < 0)
        return fail_errno(error, -result, "cannot listen to the daemon");
    return client_request(client, "Subscribe", NULL, error);
}

static int on_flushed(sd_bus_message *reply, void *user, sd_bus_error *error G_GNUC_UNUSED) {
    const struct client_listener *listener = user;
    const sd_bus_error *cause = sd_bus_message_get_error(reply);
    listener->flushed(listener->user, cause ? cause->message : NULL);
    return 0;
}

bool client_flush(struct client *client, GError **error) {
    g_autoptr(sd_bus_message) message = new_call(client, "Flush", NULL, error);
    if (!message)
        return false;
    int result =
        sd_bus_call_async(client->bus, NULL, message, on_flushed, &client->listener, UINT64_MAX);
    return result >= 0 || fail_errno(error, -result, "cannot call the daemon");
}
