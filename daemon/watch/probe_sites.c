#include "watch/probe_sites.h"

#include "common/clock.h"
#include "common/foreach.h"
#include "common/installation.h"
#include "common/json.h"
#include "common/text.h"
#include "contract/child.h"
#include "runtime/child.h"

#define FILES_PER_SEARCH 256
#define FILES_REMEMBERED 8192
#define RETURNS_PER_FILE 64
#define NEAR_NAMES_MAX 5
#define SEARCH_TIMEOUT_NS (30 * SECOND_NS)
#define SEARCH_MEMORY_BYTES (1ULL << 30)

struct entry {
    uint64_t serial;
    bool is_wanted;
    unsigned returns;
    GArray *sites;
};

struct probe_sites {
    sd_event *event;
    const struct trigger_spec *spec;
    void (*changed)(void *user);
    void *user;
    GHashTable *entries;
    GPtrArray *waiting;   /* struct held_file, like the next */
    GPtrArray *searching; /* by the child */
    struct child *child;
    bool has_searched;
    unsigned found_roles;
    GPtrArray *near;
    char *failure;
};

static void free_entry(gpointer entry) {
    g_array_unref(((struct entry *)entry)->sites);
    g_free(entry);
}

struct probe_sites *probe_sites_new(sd_event *event, const struct trigger_spec *spec,
                                    void (*changed)(void *user), void *user) {
    struct probe_sites *sites = g_new(struct probe_sites, 1);
    *sites = (struct probe_sites){
        .event = event,
        .spec = spec,
        .changed = changed,
        .user = user,
        .entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_entry),
        .waiting = g_ptr_array_new_with_free_func((GDestroyNotify)held_file_unref),
        .searching = g_ptr_array_new_with_free_func((GDestroyNotify)held_file_unref),
        .near = g_ptr_array_new_with_free_func(g_free),
    };
    return sites;
}

void probe_sites_free(struct probe_sites *sites) {
    if (!sites)
        return;
    child_cancel(sites->child);
    g_hash_table_unref(sites->entries);
    g_ptr_array_unref(sites->waiting);
    g_ptr_array_unref(sites->searching);
    g_ptr_array_unref(sites->near);
    g_free(sites->failure);
    g_free(sites);
}

/* Files that are still mapped are searched again after the table is emptied. */
static struct entry *entry_for(struct probe_sites *sites, const struct held_file *file) {
    struct entry *entry = g_hash_table_lookup(sites->entries, &file->serial);
    if (entry)
        return entry;
    if (g_hash_table_size(sites->entries) >= FILES_REMEMBERED)
        g_hash_table_remove_all(sites->entries);
    entry = g_new(struct entry, 1);
    *entry = (struct entry){file->serial, .sites = g_array_new(FALSE, FALSE, sizeof(struct site))};
    g_hash_table_insert(sites->entries, &entry->serial, entry);
    return entry;
}

void probe_sites_want(struct probe_sites *sites, struct held_file *file) {
    struct entry *entry = entry_for(sites, file);
    if (!entry->is_wanted)
        g_ptr_array_add(sites->waiting, held_file_ref(file));
    entry->is_wanted = true;
}

static void take_site(struct probe_sites *sites, json_object *json) {
    uint64_t index = json_get_number(json, "module");
    if (index >= sites->searching->len)
        return;
    struct site site = {json_get_number(json, "offset"), json_get_number(json, "semaphore"),
                        PROBE_ENTRY};
    if (sites->spec->kind == TRIGGER_USDT)
        site.role = json_get_bool(json, "end") ? PROBE_END : PROBE_BEGIN;
    sites->found_roles |= 1U << site.role;
    g_array_append_val(entry_for(sites, sites->searching->pdata[index])->sites, site);
}

static int compare_nearness(gconstpointer a, gconstpointer b, gpointer wanted) {
    return (int)text_distance(*(char *const *)a, wanted) -
           (int)text_distance(*(char *const *)b, wanted);
}

static void take_near_names(struct probe_sites *sites, json_object *names) {
    for (size_t i = 0; i < MIN(json_length(names), NEAR_NAMES_MAX); i++) {
        const char *name = json_object_get_string(json_object_array_get_idx(names, i));
        if (name && !g_ptr_array_find_with_equal_func(sites->near, name, g_str_equal, NULL))
            g_ptr_array_add(sites->near, g_strndup(name, MARKER_NAME_SIZE));
    }
    g_ptr_array_sort_with_data(sites->near, compare_nearness, sites->spec->subject);
    g_ptr_array_set_size(sites->near, (int)MIN(sites->near->len, NEAR_NAMES_MAX));
}

static void finish_search(void *user, GBytes *output, const GError *error) {
    struct probe_sites *sites = user;
    if (error) {
        g_free(sites->failure);
        sites->failure = g_strdup(error->message);
    } else {
        g_autoptr(json_object) answer =
            json_parse(g_bytes_get_data(output, NULL), g_bytes_get_size(output));
        json_object *found = json_get(answer, "sites", json_type_array);
        for (size_t i = 0; i < MIN(json_length(found), PROBE_SITES_MAX); i++)
            take_site(sites, json_object_array_get_idx(found, i));
        take_near_names(sites, json_get(answer, "near", json_type_array));
    }
    sites->child = NULL;
    sites->has_searched = true;
    g_ptr_array_set_size(sites->searching, 0);
    sites->changed(sites->user);
}

void probe_sites_search(struct probe_sites *sites) {
    if (sites->child || sites->waiting->len == 0)
        return;
    g_autoptr(GArray) modules = g_array_new(FALSE, FALSE, sizeof(struct module_file));
    while (sites->waiting->len > 0 && modules->len < FILES_PER_SEARCH) {
        struct held_file *file = g_ptr_array_steal_index(sites->waiting, 0);
        struct module_file module = {modules->len, file->fd};
        g_array_append_val(modules, module);
        g_ptr_array_add(sites->searching, file);
    }

    g_autoptr(GError) error = NULL;
    g_autofree char *program = installed_path(INSTALLED_CTL, &error);
    g_autofree char *trigger =
        g_strconcat(trigger_kind_name(sites->spec->kind), ":", sites->spec->subject, NULL);
    const char *arguments[] = {program, "locate", trigger, NULL};
    struct child_request request = {
        .arguments = arguments,
        .modules = modules,
        .timeout_ns = SEARCH_TIMEOUT_NS,
        .memory_bytes = SEARCH_MEMORY_BYTES,
    };
    sites->child =
        program ? child_start(sites->event, &request, finish_search, sites, &error) : NULL;
    if (!sites->child)
        finish_search(sites, NULL, error);
}

bool probe_sites_are_pending(const struct probe_sites *sites) {
    return sites->child || sites->waiting->len > 0;
}

bool probe_sites_add_return(struct probe_sites *sites, const struct held_file *file,
                            uint64_t offset) {
    struct entry *entry = entry_for(sites, file);
    for (guint i = 0; i < entry->sites->len; i++)
        if (g_array_index(entry->sites, struct site, i).offset == offset)
            return false;
    if (entry->returns == RETURNS_PER_FILE)
        return false;
    entry->returns++;
    /* In front, so that in a new process it is probed before the entry is. */
    struct site site = {.offset = offset, .role = PROBE_RETURN};
    g_array_prepend_val(entry->sites, site);
    return true;
}

const GArray *probe_sites_in(const struct probe_sites *sites, const struct held_file *file) {
    const struct entry *entry = g_hash_table_lookup(sites->entries, &file->serial);
    return entry && entry->sites->len > 0 ? entry->sites : NULL;
}

bool probe_sites_have_searched(const struct probe_sites *sites) {
    return sites->has_searched;
}

char *probe_sites_explain_absence(const struct probe_sites *sites) {
    const struct trigger_spec *spec = sites->spec;
    bool is_usdt = spec->kind == TRIGGER_USDT;
    if (sites->found_roles == (is_usdt ? 1U << PROBE_BEGIN | 1U << PROBE_END : 1U << PROBE_ENTRY))
        return NULL;
    if (sites->failure)
        return g_strdup_printf("cannot look for %s: %s", spec->text, sites->failure);

    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s '%s' %s not found in %s",
                    is_usdt ? "the USDT probes" : "the function", spec->subject,
                    is_usdt ? "were" : "was", spec->module ? spec->module : "any loaded module");
    ARRAY_FOREACH (const char, name, sites->near)
        g_string_append_printf(text, name_index == 0 ? "; did you mean '%s'" : ", '%s'", name);
    g_string_append(text, sites->near->len > 0 ? "?" : "; it may be inlined or stripped");
    return g_string_free(text, FALSE);
}
