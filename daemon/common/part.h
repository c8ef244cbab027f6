/* The envelope of a snapshot's parts: a header and a payload in one checksummed zstd frame. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/auto.h"

struct part_writer;

/* Compresses into memory. A failure along the way is reported by part_writer_finish(). */
struct part_writer *part_writer_new(const char *name);
void part_writer_free(struct part_writer *writer);
DEFINE_AUTO(part_writer)

void part_writer_add(struct part_writer *writer, const void *bytes, size_t size);

/* Whether `size` more bytes keep the part within PART_BYTES_MAX, and about within
 * `compressed_limit` once compressed. */
bool part_writer_has_room(const struct part_writer *writer, size_t size, size_t compressed_limit);

/* The part as it is stored, or NULL. */
GBytes *part_writer_finish(struct part_writer *writer, GError **error);

/* The same in one step. */
GBytes *part_encode(const char *name, const void *payload, size_t size, GError **error);

/* The payload, aligned to eight bytes, or NULL with an error that says whether the part is cut
 * short, corrupt, too large or from a later release. Memory follows the real size, not a claim. */
GBytes *part_decode(const char *name, const void *stored, size_t size, GError **error);
