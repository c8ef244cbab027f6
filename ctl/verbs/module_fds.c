#include "verbs/module_fds.h"

#include <fcntl.h>

#include "common/error.h"

GArray *module_fds_parse(char *const *texts, GError **error) {
    g_autoptr(GArray) descriptors = g_array_new(FALSE, FALSE, sizeof(struct module_descriptor));
    for (; texts && *texts; texts++) {
        g_auto(GStrv) halves = g_strsplit(*texts, "=", 2);
        guint64 module = 0;
        guint64 fd = 0;
        if (g_strv_length(halves) != 2 ||
            !g_ascii_string_to_unsigned(halves[0], 10, 0, UINT32_MAX, &module, NULL) ||
            !g_ascii_string_to_unsigned(halves[1], 10, 0, G_MAXINT, &fd, NULL) ||
            fcntl((int)fd, F_GETFD) < 0) {
            error_set(error, 0, "--module-fd takes INDEX=FD with an open descriptor, not '%s'",
                      *texts);
            return NULL;
        }
        struct module_descriptor descriptor = {(uint32_t)module, (int)fd};
        g_array_append_val(descriptors, descriptor);
    }
    return g_steal_pointer(&descriptors);
}
