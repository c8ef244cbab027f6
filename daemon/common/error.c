#include "common/error.h"

void error_set(GError **error, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    GQuark domain = g_quark_from_static_string("spiked");
    if (code != 0)
        g_set_error(error, domain, code, "%s: %s", message, g_strerror(code));
    else
        g_set_error_literal(error, domain, 0, message);
}
