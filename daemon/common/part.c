#include "common/part.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "common/error.h"
#include "common/quantity.h"
#include "contract/snapshot.h"

/* The daemon compresses on its event loop. */
#define COMPRESSION_LEVEL 1
#define WINDOW_LOG_MAX 23
#define FIRST_BUFFER_BYTES (64U << 10)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)

struct part_writer {
    ZSTD_CCtx *context;
    ZSTD_outBuffer output;
    size_t content_size;
    bool failed;
};

static bool make_room(ZSTD_outBuffer *buffer) {
    if (buffer->pos < buffer->size)
        return true;
    size_t size = MAX(FIRST_BUFFER_BYTES, buffer->size + buffer->size / 2);
    void *grown = realloc(buffer->dst, size);
    if (!grown)
        return false;
    buffer->dst = grown;
    buffer->size = size;
    return true;
}

static void compress(struct part_writer *writer, ZSTD_inBuffer input, ZSTD_EndDirective mode) {
    size_t unflushed = 1;
    while (!writer->failed && (mode == ZSTD_e_end ? unflushed > 0 : input.pos < input.size)) {
        writer->failed = !make_room(&writer->output);
        if (writer->failed)
            return;
        unflushed = ZSTD_compressStream2(writer->context, &writer->output, &input, mode);
        writer->failed = ZSTD_isError(unflushed);
    }
}

static struct part_header header_for(const char *name) {
    struct part_header header = {.version = SNAPSHOT_FORMAT_VERSION};
    memcpy(header.magic, SNAPSHOT_MAGIC, sizeof header.magic);
    g_strlcpy(header.name, name, sizeof header.name);
    return header;
}

struct part_writer *part_writer_new(const char *name) {
    struct part_writer *writer = g_new0(struct part_writer, 1);
    writer->context = ZSTD_createCCtx();
    writer->failed = !writer->context;
    if (writer->context) {
        ZSTD_CCtx_setParameter(writer->context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(writer->context, ZSTD_c_checksumFlag, 1);
    }
    struct part_header header = header_for(name);
    part_writer_add(writer, &header, sizeof header);
    return writer;
}

void part_writer_free(struct part_writer *writer) {
    if (!writer)
        return;
    ZSTD_freeCCtx(writer->context);
    free(writer->output.dst);
    g_free(writer);
}

void part_writer_add(struct part_writer *writer, const void *bytes, size_t size) {
    writer->content_size += size;
    compress(writer, (ZSTD_inBuffer){.src = bytes, .size = size}, ZSTD_e_continue);
}

bool part_writer_has_room(const struct part_writer *writer, size_t size, size_t compressed_limit) {
    return writer->content_size + size <= PART_BYTES_MAX && writer->output.pos < compressed_limit;
}

GBytes *part_writer_finish(struct part_writer *writer, GError **error) {
    compress(writer, (ZSTD_inBuffer){0}, ZSTD_e_end);
    if (writer->failed || writer->content_size > PART_BYTES_MAX) {
        error_set(error, writer->failed ? ENOMEM : EFBIG, "cannot compress the snapshot");
        return NULL;
    }
    return g_bytes_new_take(g_steal_pointer(&writer->output.dst), writer->output.pos);
}

GBytes *part_encode(const char *name, const void *payload, size_t size, GError **error) {
    AUTO(part_writer) writer = part_writer_new(name);
    part_writer_add(writer, payload, size);
    return part_writer_finish(writer, error);
}

static bool decompress(ZSTD_inBuffer input, ZSTD_outBuffer *output, GError **error) {
    g_autoptr(ZSTD_DCtx) context = ZSTD_createDCtx();
    if (!context)
        return fail_errno(error, ENOMEM, "cannot be read");
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, WINDOW_LOG_MAX);

    for (;;) {
        if (!make_room(output))
            return fail_errno(error, ENOMEM, "cannot be read");
        size_t wanted = ZSTD_decompressStream(context, output, &input);
        if (ZSTD_isError(wanted))
            return fail(error, "is corrupt (%s)", ZSTD_getErrorName(wanted));
        if (output->pos > PART_BYTES_MAX)
            return fail(error, "is larger than the limit of %s", format_size(PART_BYTES_MAX).text);
        if (wanted == 0)
            return input.pos == input.size || fail(error, "is corrupt (data after its end)");
        if (input.pos == input.size && output->pos < output->size)
            return fail(error, "is truncated");
    }
}

static bool check_header(const char *name, const ZSTD_outBuffer *content, GError **error) {
    struct part_header expected = header_for(name);
    const struct part_header *header = content->dst;
    if (content->pos < sizeof expected ||
        memcmp(header->magic, expected.magic, sizeof expected.magic) != 0 ||
        memcmp(header->name, expected.name, sizeof expected.name) != 0)
        return fail(error, "is corrupt (wrong header)");
    if (header->version > SNAPSHOT_FORMAT_VERSION)
        return fail(error, "has format version %u, and this release reads up to %d; upgrade spiked",
                    header->version, SNAPSHOT_FORMAT_VERSION);
    return true;
}

GBytes *part_decode(const char *name, const void *stored, size_t size, GError **error) {
    ZSTD_outBuffer output = {0};
    if (!decompress((ZSTD_inBuffer){.src = stored, .size = size}, &output, error) ||
        !check_header(name, &output, error)) {
        free(output.dst);
        g_prefix_error(error, "its part '%s' ", name);
        return NULL;
    }
    size_t skipped = sizeof(struct part_header);
    return g_bytes_new_with_free_func((char *)output.dst + skipped, output.pos - skipped, free,
                                      output.dst);
}
