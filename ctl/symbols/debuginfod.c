#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

#include "common/auto.h"
#include "common/error.h"

#define LIBRARY "libdebuginfod.so.1"
#define LOOK_UP(library, name) ((typeof(&(name)))dlsym(library, #name))

char *debuginfod_fetch(const char *build_id, GError **error) {
    const char *servers = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!servers || servers[0] == '\0')
        return NULL;

    /* It brings some thirty libraries, which would slow down every start of spikectl. */
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    debuginfod_client *client = library ? LOOK_UP(library, debuginfod_begin)() : NULL;
    if (!client) {
        error_set(error, 0, "DEBUGINFOD_URLS is set, but " LIBRARY " cannot be loaded; install it");
        return NULL;
    }

    char *path = NULL;
    AUTO_FD fd = LOOK_UP(library, debuginfod_find_debuginfo)(
        client, (const unsigned char *)build_id, 0, &path);
    LOOK_UP(library, debuginfod_end)(client);
    if (fd < 0 && fd != -ENOENT)
        error_set(error, -fd, "cannot fetch debug data from debuginfod");
    return fd < 0 ? NULL : path;
}
