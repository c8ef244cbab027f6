#include "config/address.h"

#include <netdb.h>
#include <string.h>

#include "common/error.h"
#include "common/quantity.h"

#define DEFAULT_PORT "9473"
#define LOOPBACK "127.0.0.1"

bool address_parse(const char *text, struct address *ret, GError **error) {
    bool on = false;
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : text;
    if (parse_switch(text, &on, NULL) && on)
        port = DEFAULT_PORT;
    g_autofree char *written = g_strndup(text, colon ? (size_t)(colon - text) : 0);
    const char *host = g_strstrip(g_strdelimit(written, "[]", ' '));
    if (*host == '\0' || g_ascii_strcasecmp(host, "localhost") == 0)
        host = LOOPBACK;

    struct addrinfo *found = NULL;
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                             .ai_socktype = SOCK_STREAM};
    if (!g_ascii_string_to_unsigned(port, 10, 1, G_MAXUINT16, NULL, NULL) ||
        getaddrinfo(host, port, &hints, &found) != 0)
        return fail(error,
                    "'%s' is not an address; write on, off, a port, or a numeric address and a "
                    "port, as in " LOOPBACK ":" DEFAULT_PORT,
                    text);
    *ret = (struct address){.size = found->ai_addrlen};
    memcpy(&ret->storage, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}
