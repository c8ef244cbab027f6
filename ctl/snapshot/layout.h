/* Arrays and strings laid end to end, as the binary parts and module tables have them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct layout_reader {
    const char *at;
    size_t left;
    bool failed; /* something asked for was not there */
};

struct layout_reader layout_read(GBytes *bytes);

/* The next `count` elements, skipping the padding to eight bytes after them. NULL once failed. */
const void *layout_take(struct layout_reader *reader, uint64_t count, size_t element_size);

/* Appends the bytes and pads them to eight. */
void layout_put(GByteArray *to, const void *bytes, size_t size);
void layout_put_array(GByteArray *to, GArray *array);

/* NUL-terminated strings, referred to by offset. Offset 0 stands for NULL. */
struct strings {
    const char *bytes;
    size_t size;
};

/* Fails the reader unless they end in NUL. */
struct strings layout_take_strings(struct layout_reader *reader, uint64_t size);

/* NULL for offset 0 and for one out of range. */
const char *strings_at(struct strings strings, uint32_t offset);

struct strings_writer {
    GString *bytes;
    GHashTable *offsets;
};

struct strings_writer strings_writer_start(void);
void strings_writer_clear(struct strings_writer *writer);

/* The offset of `text`, which may be NULL. Equal texts are stored once. */
uint32_t strings_writer_add(struct strings_writer *writer, const char *text);
