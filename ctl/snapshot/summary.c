#include "snapshot/summary.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/files.h"
#include "contract/snapshot.h"
#include "snapshot/store.h"

#define SUMMARY_BYTES_MAX (64U << 10)
/* A large store is thousands of small files, which are read side by side. */
#define HELPER_THREADS 3
#define ENTRIES_FOR_ONE_THREAD 200

struct field {
    const char *key;
    size_t offset;
};

static const struct field texts[] = {
    {"id", offsetof(struct summary, id)},
    {"watch", offsetof(struct summary, watch)},
    {"trigger", offsetof(struct summary, trigger)},
    {"name", offsetof(struct summary, name)},
    {"process", offsetof(struct summary, process)},
    {"thread", offsetof(struct summary, thread)},
    {"cause", offsetof(struct summary, cause)},
    {"summary", offsetof(struct summary, text)},
    {"function", offsetof(struct summary, place)},
    {"signature", offsetof(struct summary, signature)},
};

static const struct field numbers[] = {
    {"pid", offsetof(struct summary, pid)},
    {"tid", offsetof(struct summary, tid)},
    {"started_ns", offsetof(struct summary, started_ns)},
    {"duration_ns", offsetof(struct summary, duration_ns)},
    {"threshold_ns", offsetof(struct summary, threshold_ns)},
};

static const char **text_field(struct summary *summary, size_t index) {
    return (const char **)((char *)summary + texts[index].offset);
}

static uint64_t *number_field(struct summary *summary, size_t index) {
    return (uint64_t *)((char *)summary + numbers[index].offset);
}

struct summary summary_of_window(const struct window_info *info) {
    return (struct summary){
        .state = SUMMARY_PENDING,
        .store = "",
        .id = info->id,
        .watch = info->watch,
        .trigger = trigger_kind_name(info->trigger),
        .name = info->name,
        .process = info->process,
        .thread = info->thread,
        .cause = "",
        .text = "",
        .place = "",
        .signature = "",
        .pid = info->pid,
        .tid = info->tid,
        .started_ns = info->started_ns,
        .duration_ns = info->end_ns - info->begin_ns,
        .threshold_ns = info->threshold_ns,
        .ongoing = info->ongoing,
    };
}

void json_set_timestamp(json_object *object, const char *key, uint64_t since_1970_ns) {
    time_t seconds = (time_t)(since_1970_ns / SECOND_NS);
    struct tm utc;
    char text[48];
    size_t length = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    snprintf(text + length, sizeof text - length, ".%06uZ",
             (unsigned)(since_1970_ns % SECOND_NS / MICROSECOND_NS));
    json_set_text(object, key, text);
}

static json_object *stored_form(struct summary summary) {
    json_object *json = json_object_new_object();
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const char *text = *text_field(&summary, i);
        json_set_text(json, texts[i].key, *text ? text : NULL);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        json_set_number(json, numbers[i].key, *number_field(&summary, i));
    json_set_bool(json, "ongoing", summary.ongoing);
    return json;
}

json_object *summary_to_json(const struct summary *summary) {
    static const char *const states[] = {[SUMMARY_FINALIZED] = "finalized",
                                         [SUMMARY_PENDING] = "pending",
                                         [SUMMARY_DAMAGED] = "damaged"};
    json_object *json = stored_form(*summary);
    json_set_timestamp(json, "started", summary->started_ns);
    json_set_text(json, "state", states[summary->state]);
    return json;
}

bool summary_publish(const struct summary *summary, const struct snapshot *snapshot,
                     GError **error) {
    g_autoptr(json_object) json = stored_form(*summary);
    char *text = g_strconcat(json_compact(json), "\n", NULL);
    g_autoptr(GBytes) content = g_bytes_new_take(text, strlen(text));
    if (file_publish_at(snapshot->folder, SNAPSHOT_SUMMARY, content, STORE_FILE_MODE, error))
        return true;
    g_prefix_error(error, "snapshot %s: ", summary->id);
    return false;
}

/* A copy in one block, its strings included. NULL strings become empty. */
static struct summary *packed_copy(struct summary draft, const char *store, const char *id) {
    draft.id = id;
    size_t size = sizeof draft + strlen(store) + 1;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (!*text_field(&draft, i))
            *text_field(&draft, i) = "";
        size += strlen(*text_field(&draft, i)) + 1;
    }

    struct summary *copy = g_malloc(size);
    *copy = draft;
    char *free_space = (char *)(copy + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        *text_field(copy, i) = free_space;
        free_space = stpcpy(free_space, *text_field(&draft, i)) + 1;
    }
    copy->store = free_space;
    stpcpy(free_space, store);
    return copy;
}

static struct summary *read_summary_file(const char *store, const char *id) {
    g_autofree char *path = g_strconcat(store, "/", id, "/" SNAPSHOT_SUMMARY, NULL);
    g_autofree char *text = file_text_at(AT_FDCWD, path, SUMMARY_BYTES_MAX);
    g_autoptr(json_object) json = text ? json_parse(text, strlen(text)) : NULL;
    struct summary draft = {.ongoing = json_get_bool(json, "ongoing")};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *text_field(&draft, i) = json_get_text(json, texts[i].key);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        *number_field(&draft, i) = json_get_number(json, numbers[i].key);
    return draft.signature && draft.cause ? packed_copy(draft, store, id) : NULL;
}

static uint64_t second_of_id(const char *id) {
    struct tm utc = {0};
    time_t seconds = strptime(id, "%Y%m%d-%H%M%S", &utc) ? timegm(&utc) : 0;
    return seconds > 0 ? (uint64_t)seconds * SECOND_NS : 0;
}

struct summary *summary_read(const char *store, const char *id) {
    struct summary *summary = read_summary_file(store, id);
    if (summary)
        return summary;

    g_autoptr(GError) error = NULL;
    AUTO(snapshot) snapshot = snapshot_open(store, id, &error);
    if (snapshot)
        return packed_copy(summary_of_window(snapshot->info), store, id);
    g_autofree char *folder = g_build_filename(store, id, NULL);
    if (!g_file_test(folder, G_FILE_TEST_EXISTS))
        return NULL;
    struct summary damaged = {
        .state = SUMMARY_DAMAGED, .text = error->message, .started_ns = second_of_id(id)};
    return packed_copy(damaged, store, id);
}

static int by_start(gconstpointer a, gconstpointer b) {
    uint64_t first = (*(const struct summary *const *)a)->started_ns;
    uint64_t second = (*(const struct summary *const *)b)->started_ns;
    return (first > second) - (first < second);
}

struct reading {
    const GPtrArray *entries;
    struct summary **summaries; /* one for each entry */
    gint next;
};

static gpointer read_entries(gpointer data) {
    struct reading *reading = data;
    for (;;) {
        guint index = (guint)g_atomic_int_add(&reading->next, 1);
        if (index >= reading->entries->len)
            return NULL;
        const struct store_entry *entry = reading->entries->pdata[index];
        reading->summaries[index] = summary_read(entry->store, entry->id);
    }
}

GPtrArray *summaries_read(const char *store, GError **error) {
    g_autoptr(GPtrArray) entries = store_list(store, error);
    if (!entries)
        return NULL;

    g_autofree struct summary **found = g_new(struct summary *, entries->len);
    struct reading reading = {.entries = entries, .summaries = found};
    GThread *helpers[HELPER_THREADS] = {0};
    for (size_t i = 0; i < HELPER_THREADS && entries->len > ENTRIES_FOR_ONE_THREAD; i++)
        helpers[i] = g_thread_try_new("summaries", read_entries, &reading, NULL);
    read_entries(&reading);
    for (size_t i = 0; i < HELPER_THREADS; i++)
        if (helpers[i])
            g_thread_join(helpers[i]);

    GPtrArray *summaries = g_ptr_array_new_full(entries->len, g_free);
    for (guint i = 0; i < entries->len; i++)
        if (found[i])
            g_ptr_array_add(summaries, found[i]);
    g_ptr_array_sort(summaries, by_start);
    return summaries;
}

static int by_worst(gconstpointer a, gconstpointer b) {
    uint64_t first = ((const struct summary_group *)a)->worst->duration_ns;
    uint64_t second = ((const struct summary_group *)b)->worst->duration_ns;
    return (first < second) - (first > second);
}

GArray *summaries_group(const GPtrArray *summaries) {
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct summary_group));
    g_autoptr(GHashTable) numbers_by_signature = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < summaries->len; i++) {
        const struct summary *summary = summaries->pdata[i];
        gpointer key = (gpointer)(*summary->signature ? summary->signature : summary->id);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers_by_signature, key));
        if (number == 0) {
            struct summary_group group = {.worst = summary, .first = summary};
            number = g_array_append_val(groups, group)->len;
            g_hash_table_insert(numbers_by_signature, key, GUINT_TO_POINTER(number));
        }
        struct summary_group *group = &g_array_index(groups, struct summary_group, number - 1);
        group->count++;
        group->last = summary;
        if (summary->duration_ns > group->worst->duration_ns)
            group->worst = summary;
    }
    g_array_sort(groups, by_worst);
    return groups;
}
