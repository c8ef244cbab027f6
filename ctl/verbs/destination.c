#include "verbs/destination.h"

#include <errno.h>

#include "common/error.h"
#include "common/json.h"

FILE *destination_open(const char *path, GError **error) {
    FILE *out = g_str_equal(path, "-") ? stdout : fopen(path, "we");
    if (!out)
        error_set(error, errno, "cannot write %s", path);
    return out;
}

bool destination_close(FILE *out, const char *path, GError **error) {
    if (out == stdout)
        return true; /* main() checks it */
    bool failed = ferror(out);
    return (fclose(out) == 0 && !failed) || fail_errno(error, errno, "cannot write %s", path);
}

void destination_announce(const struct invocation *invocation, const char *id, const char *path) {
    if (invocation->json && !g_str_equal(path, "-")) {
        g_autoptr(json_object) json = json_object_new_object();
        json_set_text(json, "id", id);
        json_set_text(json, "path", path);
        puts(json_pretty(json));
    } else if (!invocation->output) {
        puts(path);
    }
}
