/* Thin typed access to json-c. Readers accept NULL and values of the wrong type. */
#pragma once

#include <glib.h>
#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

/* A JSON string that is valid UTF-8 whatever `text` holds, or null for NULL. */
json_object *json_text(const char *text);

void json_set_text(json_object *object, const char *key, const char *text);
void json_set_number(json_object *object, const char *key, uint64_t number);
/* Writes null for 0. */
void json_set_known_number(json_object *object, const char *key, uint64_t number);
void json_set_bool(json_object *object, const char *key, bool value);

/* These add an empty container and return it, still owned by its parent. */
json_object *json_set_object(json_object *object, const char *key);
json_object *json_set_array(json_object *object, const char *key);
json_object *json_append_object(json_object *array);

/* NULL, 0 or false where the key is missing or of another type. */
json_object *json_get(json_object *object, const char *key, json_type type);
const char *json_get_text(json_object *object, const char *key);
uint64_t json_get_number(json_object *object, const char *key);
bool json_get_bool(json_object *object, const char *key);
size_t json_length(json_object *array);

/* Parses one value from text that need not end in NUL. NULL if it is not JSON. */
json_object *json_parse(const char *text, size_t length);

/* The text of `value`, on one line or indented. It lives until `value` is changed or freed. */
const char *json_compact(json_object *value);
const char *json_pretty(json_object *value);
