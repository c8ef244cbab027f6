#include "common/json.h"

/* json-c reports a failed allocation by a value that reads as null. Like GLib, stop instead. */
static json_object *made(json_object *value) {
    if (!value)
        g_error("out of memory");
    return value;
}

static json_object *set(json_object *object, const char *key, json_object *value) {
    if (json_object_object_add(object, key, value) < 0)
        g_error("out of memory");
    return value;
}

json_object *json_text(const char *text) {
    if (!text)
        return NULL;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return made(json_object_new_string(valid));
}

void json_set_text(json_object *object, const char *key, const char *text) {
    set(object, key, json_text(text));
}

void json_set_number(json_object *object, const char *key, uint64_t number) {
    set(object, key, made(json_object_new_uint64(number)));
}

void json_set_known_number(json_object *object, const char *key, uint64_t number) {
    set(object, key, number ? made(json_object_new_uint64(number)) : NULL);
}

void json_set_bool(json_object *object, const char *key, bool value) {
    set(object, key, made(json_object_new_boolean(value)));
}

json_object *json_set_object(json_object *object, const char *key) {
    return set(object, key, made(json_object_new_object()));
}

json_object *json_set_array(json_object *object, const char *key) {
    return set(object, key, made(json_object_new_array()));
}

json_object *json_append_object(json_object *array) {
    json_object *object = made(json_object_new_object());
    if (json_object_array_add(array, object) < 0)
        g_error("out of memory");
    return object;
}

json_object *json_get(json_object *object, const char *key, json_type type) {
    json_object *value = json_object_object_get(object, key);
    return json_object_is_type(value, type) ? value : NULL;
}

const char *json_get_text(json_object *object, const char *key) {
    return json_object_get_string(json_get(object, key, json_type_string));
}

uint64_t json_get_number(json_object *object, const char *key) {
    return json_object_get_uint64(json_get(object, key, json_type_int));
}

bool json_get_bool(json_object *object, const char *key) {
    return json_object_get_boolean(json_get(object, key, json_type_boolean));
}

size_t json_length(json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *json_parse(const char *text, size_t length) {
    if (length == 0 || length > G_MAXINT)
        return NULL;
    json_tokener *tokener = json_tokener_new();
    if (!tokener)
        g_error("out of memory");
    json_object *value = json_tokener_parse_ex(tokener, text, (int)length);
    json_tokener_free(tokener);
    return value;
}

static const char *serialize(json_object *value, int flags) {
    const char *text =
        json_object_to_json_string_ext(value, flags | JSON_C_TO_STRING_NOSLASHESCAPE);
    if (!text)
        g_error("out of memory");
    return text;
}

const char *json_compact(json_object *value) {
    return serialize(value, JSON_C_TO_STRING_PLAIN);
}

const char *json_pretty(json_object *value) {
    return serialize(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}
