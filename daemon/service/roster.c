#include "service/roster.h"

/* One call of roster_apply(). Counted: each watch that is starting holds it. */
struct application {
    struct completion applied;
    GError *first_failure;
};

/* Counted: the roster holds it, and so does the recorder while it starts. */
struct entry {
    struct roster *roster;
    char *name;
    struct watch_options *options;
    char *failure;
    struct application *application;
};

struct roster {
    struct recorder *recorder;
    struct notice_sink notices;
    GHashTable *entries; /* by name */
};

static void application_finish(void *data) {
    struct application *application = data;
    complete(&application->applied, NULL, application->first_failure);
    g_clear_error(&application->first_failure);
}

static void entry_clear(void *data) {
    struct entry *entry = data;
    g_free(entry->name);
    g_free(entry->failure);
    watch_options_free(entry->options);
}

static void entry_release(void *entry) {
    g_rc_box_release_full(entry, entry_clear);
}

struct roster *roster_new(struct recorder *recorder, struct notice_sink notices) {
    struct roster *roster = g_new(struct roster, 1);
    *roster = (struct roster){
        .recorder = recorder,
        .notices = notices,
        .entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_release)};
    return roster;
}

void roster_free(struct roster *roster) {
    if (!roster)
        return;
    g_hash_table_unref(roster->entries);
    g_free(roster);
}

static void on_started(void *user, const char *result G_GNUC_UNUSED, const GError *error) {
    struct entry *entry = user;
    if (error) {
        g_autoptr(GError) failure = g_error_copy(error);
        g_prefix_error(&failure, "watch %s did not start: ", entry->name);
        entry->failure = g_strdup(error->message);
        entry->roster->notices.call(entry->roster->notices.user, failure->message);
        if (!entry->application->first_failure)
            entry->application->first_failure = g_steal_pointer(&failure);
    }
    g_rc_box_release_full(entry->application, application_finish);
    entry_release(entry);
}

static struct entry *enlist(struct roster *roster, const struct configured_watch *watch) {
    struct entry *entry = g_rc_box_new0(struct entry);
    entry->roster = roster;
    entry->name = g_strdup(watch->name);
    entry->options = watch_options_copy(watch->options);
    g_hash_table_replace(roster->entries, entry->name, entry);
    return entry;
}

static void stop_changed(struct roster *roster, const struct config *config) {
    g_autoptr(GList) entries = g_hash_table_get_values(roster->entries);
    for (const GList *link = entries; link; link = link->next) {
        const struct entry *entry = link->data;
        const struct configured_watch *watch = config_watch(config, entry->name);
        g_autofree char *name = g_strdup(entry->name);
        if (entry->failure || !watch || !watch_options_equal(watch->options, entry->options))
            roster_unwatch(roster, name, NULL);
    }
}

void roster_apply(struct roster *roster, const struct config *config, struct completion applied) {
    stop_changed(roster, config);
    struct application *application = g_rc_box_new0(struct application);
    application->applied = applied;
    for (guint i = 0; i < config->watches->len; i++) {
        const struct configured_watch *watch = config->watches->pdata[i];
        if (g_hash_table_contains(roster->entries, watch->name))
            continue;
        struct entry *entry = enlist(roster, watch);
        entry->application = g_rc_box_acquire(application);
        recorder_watch(roster->recorder, watch->name, watch->options, WATCH_CONFIGURED,
                       (struct completion){.call = on_started, .user = g_rc_box_acquire(entry)});
    }
    g_rc_box_release_full(application, application_finish);
}

bool roster_unwatch(struct roster *roster, const char *name, GError **error) {
    const struct entry *entry = g_hash_table_lookup(roster->entries, name);
    bool never_ran = entry && entry->failure;
    g_hash_table_remove(roster->entries, name);
    return never_ran || recorder_unwatch(roster->recorder, name, error);
}

void roster_forget_failure(struct roster *roster, const char *name) {
    const struct entry *entry = g_hash_table_lookup(roster->entries, name);
    if (entry && entry->failure)
        g_hash_table_remove(roster->entries, name);
}

GArray *roster_failures(const struct roster *roster) {
    GArray *failures = g_array_new(FALSE, FALSE, sizeof(struct failed_watch));
    g_autoptr(GList) entries = g_hash_table_get_values(roster->entries);
    for (const GList *link = entries; link; link = link->next) {
        const struct entry *entry = link->data;
        struct failed_watch failure = {entry->name, entry->options, entry->failure};
        if (entry->failure)
            g_array_append_val(failures, failure);
    }
    return failures;
}
