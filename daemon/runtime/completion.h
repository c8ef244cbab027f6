/* The answer to a request that takes a while. */
#pragma once

#include <glib.h>

/* `call` runs exactly once, on the event loop, perhaps before the request returns. It gets an
 * error, or else a result where the request has one. Neither is kept. All zero is nobody. */
struct completion {
    void (*call)(void *user, const char *result, const GError *error);
    void *user;
};

static inline void complete(struct completion *completion, const char *result,
                            const GError *error) {
    struct completion once = *completion;
    completion->call = NULL;
    if (once.call)
        once.call(once.user, result, error);
}
