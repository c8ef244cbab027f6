#include "common/installation.h"

#include <unistd.h>

#include "common/error.h"

static const struct {
    const char *folder;
    const char *name;
} files[] = {
    [INSTALLED_DAEMON] = {"bin", "spiked"},
    [INSTALLED_CTL] = {"bin", "spikectl"},
    [INSTALLED_COLLECTOR] = {"lib", "libspiked.so"},
};

char *installed_path(enum installed_file file, GError **error) {
    const char *name = files[file].name;
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *beside = g_path_get_dirname(program ? program : SPIKED_PREFIX "/bin/");
    g_autofree char *prefix = g_path_get_dirname(beside);
    g_autofree char *relocated = g_build_filename(prefix, files[file].folder, NULL);
    g_autofree char *built_for = g_build_filename(SPIKED_PREFIX, files[file].folder, NULL);

    const char *const folders[] = {beside, relocated, built_for};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_build_filename(folders[i], name, NULL);
        if (access(path, R_OK) == 0)
            return g_steal_pointer(&path);
    }
    error_set(error, 0, "cannot find %s in %s or %s; build it with make, or reinstall spiked", name,
              beside, built_for);
    return NULL;
}
