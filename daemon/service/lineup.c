#include "service/lineup.h"

#include "common/foreach.h"

/* One call of lineup_apply(). Counted: each watch that is starting holds it. */
struct application {
    struct completion applied;
    GError *first_failure;
};

/* Counted: the lineup holds it, and so does the recorder while it starts. */
struct entry {
    struct lineup *lineup;
    char *name;
    struct watch_options *options;
    char *failure;
    struct application *application;
};

struct lineup {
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

struct lineup *lineup_new(struct recorder *recorder, struct notice_sink notices) {
    struct lineup *lineup = g_new(struct lineup, 1);
    *lineup = (struct lineup){
        .recorder = recorder,
        .notices = notices,
        .entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_release)};
    return lineup;
}

void lineup_free(struct lineup *lineup) {
    if (!lineup)
        return;
    g_hash_table_unref(lineup->entries);
    g_free(lineup);
}

static void on_started(void *user, const char *result G_GNUC_UNUSED, const GError *error) {
    struct entry *entry = user;
    if (error) {
        g_autoptr(GError) failure = g_error_copy(error);
        g_prefix_error(&failure, "watch %s did not start: ", entry->name);
        entry->failure = g_strdup(error->message);
        entry->lineup->notices.call(entry->lineup->notices.user, failure->message);
        if (!entry->application->first_failure)
            entry->application->first_failure = g_steal_pointer(&failure);
    }
    g_rc_box_release_full(entry->application, application_finish);
    entry_release(entry);
}

static struct entry *enlist(struct lineup *lineup, const struct configured_watch *watch) {
    struct entry *entry = g_rc_box_new0(struct entry);
    entry->lineup = lineup;
    entry->name = g_strdup(watch->name);
    entry->options = watch_options_copy(watch->options);
    g_hash_table_replace(lineup->entries, entry->name, entry);
    return entry;
}

static void stop_changed(struct lineup *lineup, const struct config *config) {
    g_autoptr(GList) entries = g_hash_table_get_values(lineup->entries);
    for (const GList *link = entries; link; link = link->next) {
        const struct entry *entry = link->data;
        const struct configured_watch *watch = config_watch(config, entry->name);
        g_autofree char *name = g_strdup(entry->name);
        if (entry->failure || !watch || !watch_options_equal(watch->options, entry->options))
            lineup_unwatch(lineup, name, NULL);
    }
}

void lineup_apply(struct lineup *lineup, const struct config *config, struct completion applied) {
    stop_changed(lineup, config);
    struct application *application = g_rc_box_new0(struct application);
    application->applied = applied;
    ARRAY_FOREACH (const struct configured_watch, watch, config->watches) {
        if (g_hash_table_contains(lineup->entries, watch->name))
            continue;
        recorder_unwatch(lineup->recorder, watch->name, NULL);
        struct entry *entry = enlist(lineup, watch);
        entry->application = g_rc_box_acquire(application);
        recorder_watch(lineup->recorder, watch->name, watch->options, WATCH_CONFIGURED,
                       (struct completion){.call = on_started, .user = g_rc_box_acquire(entry)});
    }
    g_rc_box_release_full(application, application_finish);
}

bool lineup_unwatch(struct lineup *lineup, const char *name, GError **error) {
    const struct entry *entry = g_hash_table_lookup(lineup->entries, name);
    bool never_ran = entry && entry->failure;
    g_hash_table_remove(lineup->entries, name);
    return never_ran || recorder_unwatch(lineup->recorder, name, error);
}

void lineup_forget_failure(struct lineup *lineup, const char *name) {
    const struct entry *entry = g_hash_table_lookup(lineup->entries, name);
    if (entry && entry->failure)
        g_hash_table_remove(lineup->entries, name);
}

GArray *lineup_failures(const struct lineup *lineup) {
    GArray *failures = g_array_new(FALSE, FALSE, sizeof(struct failed_watch));
    TABLE_FOREACH (const struct entry, entry, lineup->entries) {
        struct failed_watch failure = {entry->name, entry->options, entry->failure};
        if (entry->failure)
            g_array_append_val(failures, failure);
    }
    return failures;
}
