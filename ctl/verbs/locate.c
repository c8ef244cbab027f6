/* The daemon's way to find probe sites without reading ELF itself; see contract/child.h. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/trigger_spec.h"
#include "contract/child.h"
#include "symbols/probe_sites.h"
#include "verbs/module_fds.h"
#include "verbs/verb.h"

static char **module_fds;

static const GOptionEntry own_options[] = {
    {"module-fd", 0, 0, G_OPTION_ARG_STRING_ARRAY, &module_fds, "A module to look in", "INDEX=FD"},
    {0},
};

struct lookup {
    enum trigger_kind kind;
    const char *name;
    bool is_end;
};

static GArray *sites_in(int fd, struct lookup lookup, struct near_names *near) {
    AUTO(elf_file) file = elf_file_take(fcntl(fd, F_DUPFD_CLOEXEC, 0), NULL);
    if (!file)
        return NULL;
    if (lookup.kind == TRIGGER_USDT)
        return usdt_sites(file, lookup.name, near);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    return function_sites(file, path, lookup.name, near);
}

/* Adds to `sites`, and returns whether it did. */
static bool find(const GArray *modules, struct lookup lookup, struct near_names *near,
                 json_object *sites) {
    size_t before = json_length(sites);
    for (guint i = 0; i < modules->len; i++) {
        struct module_descriptor module = g_array_index(modules, struct module_descriptor, i);
        g_autoptr(GArray) found = sites_in(module.fd, lookup, near);
        for (guint j = 0; found && j < found->len; j++) {
            json_object *site = json_append_object(sites);
            json_set_number(site, "module", module.module);
            json_set_number(site, "offset", g_array_index(found, struct probe_site, j).offset);
            json_set_number(site, "semaphore",
                            g_array_index(found, struct probe_site, j).semaphore);
            json_set_bool(site, "end", lookup.is_end);
        }
    }
    return json_length(sites) > before;
}

/* One end of a pair is of no use alone, so a missing name leaves no sites at all. */
static void suggest(const GArray *modules, struct lookup lookup, json_object *answer) {
    struct near_names near = {.wanted = lookup.name};
    find(modules, lookup, &near, json_set_array(answer, "sites"));
    for (size_t i = 0; i < NEAR_NAMES_MAX && near.names[i]; i++)
        json_object_array_add(json_get(answer, "near", json_type_array), json_text(near.names[i]));
    near_names_clear(&near);
}

static int run_locate(const struct invocation *invocation, GError **error) {
    AUTO(trigger_spec) spec = trigger_spec_parse(invocation->operands[0], error);
    g_autoptr(GArray) modules = spec ? module_fds_parse(module_fds, error) : NULL;
    if (!modules)
        return EXIT_USAGE;
    if (spec->kind != TRIGGER_FUNCTION && spec->kind != TRIGGER_USDT) {
        error_set(error, 0, "only function: and usdt: triggers have probes");
        return EXIT_USAGE;
    }

    g_autoptr(json_object) answer = json_object_new_object();
    json_object *sites = json_set_array(answer, "sites");
    json_set_array(answer, "near");
    g_auto(GStrv) names = g_strsplit(spec->subject, ",", spec->kind == TRIGGER_USDT ? 2 : 1);
    for (size_t i = 0; names[i]; i++) {
        struct lookup lookup = {spec->kind, g_strstrip(names[i]), i > 0};
        if (!find(modules, lookup, NULL, sites)) {
            suggest(modules, lookup, answer);
            break;
        }
    }
    if (json_length(json_get(answer, "sites", json_type_array)) > PROBE_SITES_MAX) {
        error_set(error, 0,
                  "'%s' stands for more than %d places; name it more fully, or add @MODULE",
                  spec->subject, PROBE_SITES_MAX);
        return EXIT_FAILURE;
    }
    puts(json_compact(answer));
    return EXIT_SUCCESS;
}

static const struct verb locate_verb = {
    .name = "locate",
    .operands = "TRIGGER",
    .least_operands = 1,
    .most_operands = 1,
    .takes = TAKES_JSON,
    .options = own_options,
    .run = run_locate,
};
REGISTER_VERB(locate_verb)
