#include "service/endpoint.h"

#include <errno.h>
#include <microhttpd.h>
#include <string.h>

#include "common/auto.h"
#include "common/error.h"
#include "config/address.h"
#include "runtime/timer.h"

#define CONNECTIONS_MAX 8U
#define IDLE_SECONDS_MAX 10U
/* However hard it is asked, the endpoint leaves most of the loop to the recorder. */
#define SERVE_INTERVAL_US 100000
#define SERVE_BURST 20

struct endpoint {
    sd_event *event;
    endpoint_page page;
    void *user;
    struct MHD_Daemon *http;
    sd_event_source *ready;
    sd_event_source *timer;
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, char *text) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(strlen(text), text, g_free);
    if (!response) {
        g_free(text);
        return MHD_NO;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version G_GNUC_UNUSED,
                                  const char *upload G_GNUC_UNUSED,
                                  size_t *upload_size G_GNUC_UNUSED, void **state G_GNUC_UNUSED) {
    struct endpoint *endpoint = data;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, g_strdup("Use GET.\n"));
    if (strcmp(url, "/metrics") != 0)
        return respond(connection, MHD_HTTP_NOT_FOUND, g_strdup("See /metrics.\n"));
    return respond(connection, MHD_HTTP_OK, endpoint->page(endpoint->user));
}

static int on_timer(sd_event_source *source, uint64_t now, void *data);

static int serve(struct endpoint *endpoint) {
    MHD_run(endpoint->http);
    MHD_UNSIGNED_LONG_LONG delay_ms = 0;
    endpoint->timer = sd_event_source_disable_unref(endpoint->timer);
    if (MHD_get_timeout(endpoint->http, &delay_ms) == MHD_YES)
        timer_restart(endpoint->event, &endpoint->timer, MAX(delay_ms, 1) * MILLISECOND_NS,
                      on_timer, endpoint);
    return 0;
}

static int on_timer(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED, void *data) {
    return serve(data);
}

static int on_ready(sd_event_source *source G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
                    uint32_t events G_GNUC_UNUSED, void *data) {
    return serve(data);
}

static int listen_on(const char *text, GError **error) {
    struct address address;
    if (!address_parse(text, &address, error))
        return -1;
    AUTO_FD fd = socket(address.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address.storage, address.size) < 0 ||
        listen(fd, SOMAXCONN) < 0) {
        error_set(error, errno, "cannot listen for Metrics=%s", text);
        return -1;
    }
    return fd_steal(&fd);
}

static bool attach(struct endpoint *endpoint) {
    const union MHD_DaemonInfo *info =
        MHD_get_daemon_info(endpoint->http, MHD_DAEMON_INFO_EPOLL_FD);
    return info &&
           sd_event_add_io(endpoint->event, &endpoint->ready, info->epoll_fd, EPOLLIN, on_ready,
                           endpoint) >= 0 &&
           sd_event_source_set_ratelimit(endpoint->ready, SERVE_INTERVAL_US, SERVE_BURST) >= 0;
}

struct endpoint *endpoint_new(sd_event *event, const char *address, endpoint_page page, void *user,
                              GError **error) {
    int listening = listen_on(address, error);
    if (listening < 0)
        return NULL;
    struct endpoint *endpoint = g_new(struct endpoint, 1);
    *endpoint = (struct endpoint){.event = event, .page = page, .user = user};
    endpoint->http = MHD_start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, on_request, endpoint, MHD_OPTION_LISTEN_SOCKET, listening,
        MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT,
        IDLE_SECONDS_MAX, MHD_OPTION_END);
    if (endpoint->http && attach(endpoint))
        return endpoint;
    error_set(error, 0, "cannot start the server for Metrics=%s", address);
    endpoint_free(endpoint);
    return NULL;
}

void endpoint_free(struct endpoint *endpoint) {
    if (!endpoint)
        return;
    sd_event_source_disable_unref(endpoint->ready);
    sd_event_source_disable_unref(endpoint->timer);
    if (endpoint->http)
        MHD_stop_daemon(endpoint->http);
    g_free(endpoint);
}
