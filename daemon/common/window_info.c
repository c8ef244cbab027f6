#include "common/window_info.h"

#include <stddef.h>
#include <string.h>

#include "contract/snapshot.h"

enum field_type {
    FIELD_TEXT,
    FIELD_NUMBER,
    FIELD_BOOL,
};

struct field {
    const char *key;
    size_t offset;
    enum field_type type;
};

#define TYPE_OF(member) \
    _Generic((member), char * : FIELD_TEXT, uint64_t : FIELD_NUMBER, bool : FIELD_BOOL)
#define FIELD(type, name) \
    { #name, offsetof(struct type, name), TYPE_OF(((struct type *)0)->name) }

static const struct field info_fields[] = {
    FIELD(window_info, id),
    FIELD(window_info, watch),
    FIELD(window_info, name),
    FIELD(window_info, process),
    FIELD(window_info, thread),
    FIELD(window_info, trigger),
    FIELD(window_info, pid),
    FIELD(window_info, tid),
    FIELD(window_info, inner_pid),
    FIELD(window_info, inner_tid),
    FIELD(window_info, begin_ns),
    FIELD(window_info, end_ns),
    FIELD(window_info, window_begin_ns),
    FIELD(window_info, window_end_ns),
    FIELD(window_info, started_ns),
    FIELD(window_info, threshold_ns),
    FIELD(window_info, typical_ns),
    FIELD(window_info, ongoing),
    FIELD(window_info, at_least),
    FIELD(window_info, lost_records),
    FIELD(window_info, omitted_stacks),
    FIELD(window_info, thread_count),
    FIELD(window_info, architecture),
    FIELD(window_info, capture),
    FIELD(window_info, capture_limits),
    FIELD(window_info, host),
    FIELD(window_info, kernel),
    FIELD(window_info, boot_id),
    FIELD(window_info, pid_namespace),
    FIELD(window_info, mount_namespace),
    {0},
};

static const struct field module_fields[] = {
    FIELD(window_module, path),
    FIELD(window_module, kind),
    FIELD(window_module, pid),
    FIELD(window_module, inode),
    FIELD(window_module, size),
    FIELD(window_module, modified_ns),
    {0},
};

static const struct field symbol_fields[] = {
    FIELD(kernel_symbol, name),
    FIELD(kernel_symbol, module),
    {0},
};

static void write_fields(const struct field *field, const void *from, json_object *to) {
    for (; field->key; field++) {
        const void *value = (const char *)from + field->offset;
        if (field->type == FIELD_TEXT)
            json_set_text(to, field->key, *(char *const *)value);
        else if (field->type == FIELD_NUMBER)
            json_set_number(to, field->key, *(const uint64_t *)value);
        else
            json_set_bool(to, field->key, *(const bool *)value);
    }
}

static void read_fields(const struct field *field, json_object *from, void *to) {
    for (; field->key; field++) {
        void *value = (char *)to + field->offset;
        if (field->type == FIELD_TEXT) {
            const char *text = json_get_text(from, field->key);
            *(char **)value = g_strdup(text ? text : "");
        } else if (field->type == FIELD_NUMBER) {
            *(uint64_t *)value = json_get_number(from, field->key);
        } else {
            *(bool *)value = json_get_bool(from, field->key);
        }
    }
}

static void free_fields(const struct field *field, void *in) {
    for (; field->key; field++)
        if (field->type == FIELD_TEXT)
            g_free(*(char **)((char *)in + field->offset));
}

static void *element(GArray *array, size_t index) {
    return array->data + index * g_array_get_element_size(array);
}

static void write_array(const struct field *fields, GArray *from, json_object *to) {
    for (guint i = 0; i < from->len; i++)
        write_fields(fields, element(from, i), json_append_object(to));
}

static void read_array(const struct field *fields, json_object *from, GArray *to) {
    g_array_set_size(to, (guint)json_length(from));
    for (guint i = 0; i < to->len; i++)
        read_fields(fields, json_object_array_get_idx(from, i), element(to, i));
}

static void free_array(const struct field *fields, GArray *array) {
    for (guint i = 0; i < array->len; i++)
        free_fields(fields, element(array, i));
    g_array_unref(array);
}

struct window_info *window_info_new(void) {
    struct window_info *info = g_new0(struct window_info, 1);
    info->modules = g_array_new(FALSE, TRUE, sizeof(struct window_module));
    info->kernel_symbols = g_array_new(FALSE, TRUE, sizeof(struct kernel_symbol));
    return info;
}

void window_info_free(struct window_info *info) {
    if (!info)
        return;
    free_fields(info_fields, info);
    free_array(module_fields, info->modules);
    free_array(symbol_fields, info->kernel_symbols);
    watch_options_free(info->options);
    g_free(info);
}

json_object *window_info_to_json(const struct window_info *info) {
    json_object *json = json_object_new_object();
    write_fields(info_fields, info, json);
    write_array(module_fields, info->modules, json_set_array(json, "modules"));
    write_array(symbol_fields, info->kernel_symbols, json_set_array(json, "kernel_symbols"));

    json_object *options = json_set_array(json, "options");
    for (guint i = 0; info->options && i < info->options->given->len; i++)
        json_object_array_add(options, json_text(info->options->given->pdata[i]));
    return json;
}

struct window_info *window_info_from_json(json_object *json) {
    AUTO(window_info) info = window_info_new();
    read_fields(info_fields, json, info);
    read_array(module_fields, json_get(json, "modules", json_type_array), info->modules);
    read_array(symbol_fields, json_get(json, "kernel_symbols", json_type_array),
               info->kernel_symbols);

    info->options = watch_options_new();
    json_object *given = json_get(json, "options", json_type_array);
    for (size_t i = 0; i < json_length(given); i++) {
        const char *assignment = json_object_get_string(json_object_array_get_idx(given, i));
        if (assignment)
            watch_options_assign(info->options, assignment);
    }
    watch_options_complete(info->options);

    bool in_order = info->window_begin_ns <= info->begin_ns && info->begin_ns <= info->end_ns &&
                    info->end_ns <= info->window_end_ns && info->window_end_ns <= G_MAXINT64;
    if (!in_order || info->trigger >= TRIGGER_KINDS || !snapshot_id_is_valid(info->id))
        return NULL;
    return g_steal_pointer(&info);
}

bool snapshot_id_is_valid(const char *name) {
    return strlen(name) == SNAPSHOT_ID_SIZE - 1 && strspn(name, G_CSET_DIGITS) == 8 &&
           name[8] == '-' && strspn(name + 9, G_CSET_DIGITS) == 6 && name[15] == '-' &&
           strspn(name + 16, G_CSET_DIGITS "abcdef") == 8;
}
