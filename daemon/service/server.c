#include "service/server.h"

#include <errno.h>
#include <sys/socket.h>

#include "common/error.h"
#include "common/log.h"
#include "contract/bus.h"
#include "service/access.h"

#define CLIENTS_MAX 128
/* Beyond what the socket itself buffers. */
#define UNSENT_MESSAGES_MAX 32
#define SEND_BUFFER_BYTES (1 << 20)
/* Keeps the loop from spinning when there is no descriptor to accept with. */
#define ACCEPT_INTERVAL_US 100000
#define ACCEPT_BURST 100

struct client {
    sd_bus *bus;
    bool subscribed;
};

struct server {
    sd_event *event;
    gid_t group;
    const sd_bus_vtable *methods;
    void *user;
    sd_id128_t id;
    GArray *clients; /* struct client */
    sd_event_source *accepting;
    sd_event_source *pruning;
};

static void client_clear(void *data) {
    struct client *client = data;
    sd_bus_close_unref(client->bus);
}

static int prune(sd_event_source *source, void *data) {
    struct server *server = data;
    for (guint i = server->clients->len; i-- > 0;) {
        sd_bus *bus = g_array_index(server->clients, struct client, i).bus;
        uint64_t unsent = 0;
        sd_bus_get_n_queued_write(bus, &unsent);
        if (unsent > UNSENT_MESSAGES_MAX)
            log_warning("dropped a client that does not read");
        if (unsent > UNSENT_MESSAGES_MAX || sd_bus_is_open(bus) <= 0)
            g_array_remove_index_fast(server->clients, i);
    }
    return server->clients->len ? 0 : sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static bool serve(const struct server *server, sd_bus *bus, int *fd) {
    if (sd_bus_set_fd(bus, *fd, *fd) < 0)
        return false;
    int socket = fd_steal(fd);
    if (sd_bus_set_server(bus, true, server->id) < 0 || sd_bus_negotiate_fds(bus, false) < 0 ||
        sd_bus_set_trusted(bus, true) < 0 || sd_bus_set_close_on_exit(bus, false) < 0 ||
        sd_bus_add_object_vtable(bus, NULL, BUS_OBJECT, BUS_INTERFACE, server->methods,
                                 server->user) < 0 ||
        sd_bus_start(bus) < 0)
        return false;
    /* sd-bus has asked for 8 MiB. */
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    return sd_bus_attach_event(bus, server->event, SD_EVENT_PRIORITY_NORMAL) >= 0;
}

static int on_connection(sd_event_source *source G_GNUC_UNUSED, int listening,
                         uint32_t events G_GNUC_UNUSED, void *data) {
    struct server *server = data;
    AUTO_FD fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return 0;
    struct client client = {0};
    if (!access_allows_peer(fd, server->group))
        log_warning("refused a client that is neither root nor in the group " ACCESS_GROUP);
    else if (server->clients->len >= CLIENTS_MAX)
        log_warning("refused a client, because %d are connected", CLIENTS_MAX);
    else if (sd_bus_new(&client.bus) >= 0 && serve(server, client.bus, &fd))
        g_array_append_val(server->clients, client);
    else
        client_clear(&client);
    sd_event_source_set_enabled(server->pruning, SD_EVENT_ON);
    return 0;
}

struct server *server_new(sd_event *event, int listening, gid_t group, const sd_bus_vtable *methods,
                          void *user, GError **error) {
    AUTO(server) server = g_new(struct server, 1);
    *server = (struct server){.event = event,
                              .group = group,
                              .methods = methods,
                              .user = user,
                              .clients = g_array_new(FALSE, FALSE, sizeof(struct client))};
    g_array_set_clear_func(server->clients, client_clear);
    int r = sd_id128_randomize(&server->id);
    if (r >= 0)
        r = sd_event_add_post(event, &server->pruning, prune, server);
    if (r >= 0)
        r = sd_event_add_io(event, &server->accepting, listening, EPOLLIN, on_connection, server);
    if (r >= 0)
        r = sd_event_source_set_ratelimit(server->accepting, ACCEPT_INTERVAL_US, ACCEPT_BURST);
    if (r >= 0)
        return g_steal_pointer(&server);
    error_set(error, -r, "cannot serve the control socket");
    return NULL;
}

void server_free(struct server *server) {
    if (!server)
        return;
    sd_event_source_disable_unref(server->accepting);
    sd_event_source_disable_unref(server->pruning);
    g_array_unref(server->clients);
    g_free(server);
}

void server_subscribe(struct server *server, sd_bus *connection) {
    for (guint i = 0; i < server->clients->len; i++) {
        struct client *client = &g_array_index(server->clients, struct client, i);
        client->subscribed |= client->bus == connection;
    }
}

/* sd-bus refuses Unicode's noncharacters too. */
char *bus_text(const char *text) {
    char *valid = g_utf8_make_valid(text, -1);
    for (char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character >= 0xfdd0 && character <= 0xfdef)
            g_unichar_to_utf8(0xfffd, at);
        else if ((character & 0xfffe) == 0xfffe)
            g_unichar_to_utf8((character & ~0xffffU) | 0xfffd, at);
    }
    return valid;
}

static void send_signal(sd_bus *bus, const char *name, const char *const *strings) {
    sd_bus_message *message = NULL;
    int r = sd_bus_message_new_signal(bus, &message, BUS_OBJECT, BUS_INTERFACE, name);
    for (; r >= 0 && *strings; strings++) {
        g_autofree char *text = bus_text(*strings);
        r = sd_bus_message_append(message, "s", text);
    }
    if (r >= 0)
        sd_bus_send(bus, message, NULL);
    sd_bus_message_unref(message);
}

void server_signal(struct server *server, const char *name, const char *const *strings) {
    for (guint i = 0; server && i < server->clients->len; i++) {
        const struct client *client = &g_array_index(server->clients, struct client, i);
        if (client->subscribed)
            send_signal(client->bus, name, strings);
    }
}
