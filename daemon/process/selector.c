#include "process/selector.h"

#include <stdlib.h>
#include <string.h>

#include "common/foreach.h"
#include "common/text.h"
#include "process/proc.h"

#define CGROUP_MOUNT "/sys/fs/cgroup/"

void candidate_clear(struct candidate *candidate) {
    g_clear_pointer(&candidate->exe, g_free);
    g_clear_pointer(&candidate->cgroups, g_strfreev);
}

bool selector_is_standing(const struct watch_options *options) {
    return options->exes->len || options->comms->len || options->units->len ||
           options->cgroups->len;
}

/* The kernel keeps only the start of a long name. */
static bool name_matches(const GPtrArray *globs, struct candidate *candidate) {
    if (!*candidate->name && !proc_read_name(candidate->folder, candidate->name))
        return false;
    ARRAY_FOREACH (const char, glob, globs)
        if (strncmp(glob, candidate->name, TASK_NAME_SIZE - 1) == 0)
            return true;
    return text_matches_any(globs, candidate->name);
}

static bool is_link_to(const char *link, const char *path) {
    g_autofree char *target = *link == '/' ? realpath(link, NULL) : NULL;
    return target && strcmp(target, path) == 0;
}

static bool exe_matches(const GPtrArray *globs, struct candidate *candidate) {
    if (!candidate->exe)
        candidate->exe = proc_read_exe(candidate->folder);
    if (!candidate->exe)
        return false;
    if (module_matches(globs, candidate->exe))
        return true;
    ARRAY_FOREACH (const char, glob, globs)
        if (is_link_to(glob, candidate->exe))
            return true;
    return false;
}

static bool is_in_unit(const char *cgroup, const char *unit) {
    g_autoptr(GPtrArray) spellings = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(spellings, g_strdup(unit));
    g_ptr_array_add(spellings, g_strconcat(unit, ".service", NULL));
    g_auto(GStrv) components = g_strsplit(cgroup, "/", -1);
    for (char **component = components; *component; component++) {
        /* Unit names escape with backslashes, which a glob would swallow. */
        bool is_named = g_ptr_array_find_with_equal_func(spellings, *component, g_str_equal, NULL);
        if (strchr(*component, '.') && (is_named || text_matches_any(spellings, *component)))
            return true;
    }
    return false;
}

static bool is_in_cgroup(const char *cgroup, const char *wanted) {
    if (g_str_has_prefix(wanted, CGROUP_MOUNT))
        wanted += strlen(CGROUP_MOUNT);
    g_autofree char *root = g_canonicalize_filename(wanted, "/");
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    return strncmp(cgroup, root, length) == 0 && (cgroup[length] == '\0' || cgroup[length] == '/');
}

static bool cgroup_matches(const GPtrArray *values, struct candidate *candidate,
                           bool (*is_in)(const char *cgroup, const char *value)) {
    if (!candidate->cgroups)
        candidate->cgroups = proc_read_cgroups(candidate->folder);
    for (char **cgroup = candidate->cgroups; cgroup && *cgroup; cgroup++)
        ARRAY_FOREACH (const char, value, values)
            if (is_in(*cgroup, value))
                return true;
    return false;
}

bool selector_matches(const struct watch_options *options, struct candidate *candidate) {
    return (!options->comms->len || name_matches(options->comms, candidate)) &&
           (!options->exes->len || exe_matches(options->exes, candidate)) &&
           (!options->units->len || cgroup_matches(options->units, candidate, is_in_unit)) &&
           (!options->cgroups->len || cgroup_matches(options->cgroups, candidate, is_in_cgroup));
}
