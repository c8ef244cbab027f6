#include "snapshot/layout.h"

#include <string.h>

#include "common/record.h"

struct layout_reader layout_read(GBytes *bytes) {
    return (struct layout_reader){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), false};
}

const void *layout_take(struct layout_reader *reader, uint64_t count, size_t element_size) {
    reader->failed = reader->failed || count > reader->left / element_size ||
                     padded_size(count * element_size) > reader->left;
    if (reader->failed)
        return NULL;
    const void *taken = reader->at;
    reader->at += padded_size(count * element_size);
    reader->left -= padded_size(count * element_size);
    return taken;
}

void layout_put(GByteArray *to, const void *bytes, size_t size) {
    static const guint8 padding[8];
    if (size > 0)
        g_byte_array_append(to, bytes, (guint)size);
    g_byte_array_append(to, padding, (guint)(padded_size(size) - size));
}

void layout_put_array(GByteArray *to, GArray *array) {
    layout_put(to, array->data, (size_t)array->len * g_array_get_element_size(array));
}

struct strings layout_take_strings(struct layout_reader *reader, uint64_t size) {
    const char *bytes = layout_take(reader, size, 1);
    if (bytes && size > 0 && bytes[size - 1] == '\0')
        return (struct strings){bytes, size};
    reader->failed = true;
    return (struct strings){0};
}

const char *strings_at(struct strings strings, uint32_t offset) {
    return offset > 0 && offset < strings.size ? strings.bytes + offset : NULL;
}

struct strings_writer strings_writer_start(void) {
    return (struct strings_writer){g_string_new_len("", 1),
                                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void strings_writer_clear(struct strings_writer *writer) {
    g_string_free(writer->bytes, TRUE);
    g_hash_table_unref(writer->offsets);
}

uint32_t strings_writer_add(struct strings_writer *writer, const char *text) {
    if (!text)
        return 0;
    guint offset = GPOINTER_TO_UINT(g_hash_table_lookup(writer->offsets, text));
    if (offset == 0) {
        offset = (guint)writer->bytes->len;
        g_string_append_len(writer->bytes, text, (gssize)strlen(text) + 1);
        g_hash_table_insert(writer->offsets, g_strdup(text), GUINT_TO_POINTER(offset));
    }
    return offset;
}
