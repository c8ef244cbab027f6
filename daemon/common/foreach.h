/* Typed loops over GLib's containers. */
#pragma once

#include <glib.h>

struct table_cursor {
    GHashTableIter iterator;
    gpointer value;
    gboolean is_done;
};

static inline struct table_cursor table_cursor(GHashTable *table) {
    struct table_cursor cursor = {0};
    g_hash_table_iter_init(&cursor.iterator, table);
    return cursor;
}

/* Visits each value of a hash table, which must not change meanwhile but by TABLE_REMOVE(). */
#define TABLE_FOREACH(type, name, table)                                                    \
    for (struct table_cursor name##_cursor = table_cursor(table); !name##_cursor.is_done;   \
         name##_cursor.is_done = TRUE)                                                      \
        for (typeof(type) *(name) = NULL;                                                   \
             g_hash_table_iter_next(&name##_cursor.iterator, NULL, &name##_cursor.value) && \
             ((name) = name##_cursor.value);)

#define TABLE_REMOVE(name) g_hash_table_iter_remove(&name##_cursor.iterator)

/* Visits each element of a pointer array. Elements may be appended meanwhile. */
#define ARRAY_FOREACH(type, name, array)                                                  \
    for (guint name##_index = 0, name##_is_done = 0; !name##_is_done; name##_is_done = 1) \
        for (typeof(type) *(name) = NULL;                                                 \
             name##_index < (array)->len && ((name) = (array)->pdata[name##_index]);      \
             name##_index++)
