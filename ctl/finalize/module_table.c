#include "finalize/module_table.h"

#include <string.h>

#define MODULE_MAGIC "SPKMOD1\n"

/* Followed by the arrays that it counts, in this order. */
struct module_header {
    char magic[8];
    uint64_t flags;
    uint64_t frames_address;
    uint64_t segments;
    uint64_t frame_entries;
    uint64_t frame_bytes;
    uint64_t symbols;
    uint64_t name_bytes;
    struct elf_identity identity;
};

static GArray *code_segments(const struct elf_file *file) {
    GArray *segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
    for (guint i = 0; i < file->program_headers->len; i++) {
        const GElf_Phdr *load = &g_array_index(file->program_headers, GElf_Phdr, i);
        struct segment segment = {load->p_offset, load->p_vaddr, load->p_filesz};
        if (load->p_type == PT_LOAD && (load->p_flags & PF_X))
            g_array_append_val(segments, segment);
    }
    return segments;
}

GBytes *module_table_build(const struct elf_file *file, const struct frame_table *frames) {
    g_autoptr(GArray) segments = code_segments(file);
    AUTO(elf_symbols) symbols = elf_symbols_read(file);
    struct module_header header = {
        .flags = (file->header.e_type == ET_EXEC ? MODULE_HAS_FIXED_ADDRESS : 0U) |
                 (elf_file_has_dwarf(file) ? MODULE_HAS_DWARF : 0U),
        .frames_address = frames->address,
        .segments = segments->len,
        .frame_entries = frames->count,
        .frame_bytes = frames->bytes.size,
        .symbols = symbols->table.count,
        .name_bytes = symbols->table.names.size,
        .identity = file->identity};
    memcpy(header.magic, MODULE_MAGIC, sizeof header.magic);

    GByteArray *bytes = g_byte_array_new();
    layout_put(bytes, &header, sizeof header);
    layout_put_array(bytes, segments);
    layout_put(bytes, frames->entries, frames->count * sizeof *frames->entries);
    layout_put(bytes, frames->bytes.bytes, frames->bytes.size);
    layout_put_array(bytes, symbols->symbols);
    layout_put(bytes, symbols->table.names.bytes, symbols->table.names.size);
    return g_byte_array_free_to_bytes(bytes);
}

/* Both texts become parts of paths. */
static bool is_sound(const struct elf_identity *identity) {
    const char *id = identity->build_id;
    const char *link = identity->debug_link;
    return memchr(id, '\0', BUILD_ID_SIZE) && id[strspn(id, G_CSET_DIGITS "abcdef")] == '\0' &&
           memchr(link, '\0', DEBUG_LINK_SIZE) && !strchr(link, '/');
}

struct module_table *module_table_parse(GBytes *bytes) {
    struct layout_reader reader = layout_read(bytes);
    const struct module_header *header = layout_take(&reader, 1, sizeof *header);
    if (!header || memcmp(header->magic, MODULE_MAGIC, sizeof header->magic) != 0 ||
        !is_sound(&header->identity))
        return NULL;

    struct module_table table = {.identity = &header->identity, .flags = header->flags};
    struct frame_table *frames = &table.code.frames;
    table.code.fixed_address = header->flags & MODULE_HAS_FIXED_ADDRESS;
    table.code.segments = layout_take(&reader, header->segments, sizeof(struct segment));
    table.code.segment_count = header->segments;
    frames->entries = layout_take(&reader, header->frame_entries, sizeof *frames->entries);
    frames->count = header->frame_entries;
    frames->bytes.bytes = layout_take(&reader, header->frame_bytes, 1);
    frames->bytes.size = header->frame_bytes;
    frames->address = header->frames_address;
    table.symbols.symbols = layout_take(&reader, header->symbols, sizeof(struct symbol));
    table.symbols.count = header->symbols;
    table.symbols.names = layout_take_strings(&reader, header->name_bytes);
    if (reader.failed || header->segments > PROGRAM_HEADERS_MAX)
        return NULL;
    table.bytes = g_bytes_ref(bytes);
    return g_memdup2(&table, sizeof table);
}

void module_table_free(struct module_table *table) {
    if (!table)
        return;
    g_bytes_unref(table->bytes);
    g_free(table);
}
