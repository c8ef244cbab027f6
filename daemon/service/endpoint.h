/* Serves GET /metrics on the event loop. */
#pragma once

#include <glib.h>
#include <systemd/sd-event.h>

struct endpoint;

/* Makes the page, which the endpoint frees. */
typedef char *(*endpoint_page)(void *user);

/* `address` as for address_parse(). NULL with an error. */
struct endpoint *endpoint_new(sd_event *event, const char *address, endpoint_page page, void *user,
                              GError **error);
void endpoint_free(struct endpoint *endpoint);
