#include "unwind/frame_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "symbols/sorted.h"
#include "unwind/signing.h"

#define TABLE_BYTES_MAX (512U << 20)
#define FORMAT_BITS 0x0f
#define BASE_BITS 0x70

/* A run of common information entries (CIEs) and frame description entries (FDEs). */
struct frame_section {
    const struct elf_file *file;
    Elf_Data data;
    bool is_eh_frame;
    uint64_t address;
};

struct function_frame {
    Dwarf_CIE cie;
    struct frame_entry entry;
    struct byte_range rest; /* of the FDE, after the addresses */
};

static size_t size_of_encoding(uint8_t encoding) {
    switch (encoding & FORMAT_BITS) {
    case DW_EH_PE_udata2:
    case DW_EH_PE_sdata2:
        return 2;
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4:
        return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return 8;
    default:
        return 0;
    }
}

/* `address` is where the value lies. */
static bool take_encoded(struct byte_range *from, uint8_t encoding, uint64_t address,
                         uint64_t *ret) {
    size_t size = size_of_encoding(encoding);
    if (size == 0 || size > from->size)
        return false;
    *ret = 0;
    memcpy(ret, from->bytes, size);
    if ((encoding & DW_EH_PE_signed) && size < sizeof *ret && *ret >> (8 * size - 1))
        *ret |= UINT64_MAX << (8 * size);
    if ((encoding & BASE_BITS) == DW_EH_PE_pcrel)
        *ret += address;
    from->bytes += size;
    from->size -= size;
    return true;
}

static uint8_t address_encoding(const Dwarf_CIE *cie) {
    size_t at = 0;
    for (const char *letter = cie->augmentation; *letter && at < cie->augmentation_data_size;
         letter++) {
        if (*letter == 'R')
            return cie->augmentation_data[at];
        if (*letter == 'P')
            at += 1 + size_of_encoding(cie->augmentation_data[at]);
        if (*letter == 'L')
            at++;
    }
    return DW_EH_PE_absptr;
}

static bool read_entry(struct frame_section *section, Dwarf_Off offset, Dwarf_Off *ret_next,
                       Dwarf_CFI_Entry *ret) {
    return offset < section->data.d_size &&
           dwarf_next_cfi(section->file->header.e_ident, &section->data, section->is_eh_frame,
                          offset, ret_next, ret) == 0;
}

static bool describe(struct frame_section *section, const Dwarf_FDE *fde,
                     struct function_frame *ret) {
    Dwarf_CFI_Entry common;
    Dwarf_Off ignored = 0;
    if (fde->end < fde->start || !read_entry(section, fde->CIE_pointer, &ignored, &common) ||
        !dwarf_cfi_cie_p(&common))
        return false;

    uint8_t encoding = address_encoding(&common.cie);
    uint64_t here = section->address + (uint64_t)(fde->start - (uint8_t *)section->data.d_buf);
    uint64_t size = 0;
    *ret =
        (struct function_frame){common.cie, .rest = {fde->start, (size_t)(fde->end - fde->start)}};
    if (!take_encoded(&ret->rest, encoding, here, &ret->entry.address) ||
        !take_encoded(&ret->rest, encoding & FORMAT_BITS, 0, &size))
        return false;
    ret->entry.size = (uint32_t)size;
    ret->entry.flags = memchr(common.cie.augmentation, 'S', strnlen(common.cie.augmentation, 8))
                           ? FRAME_OF_SIGNAL
                           : 0;
    /* Linkers move the entries of discarded code to address 0. */
    return ret->entry.address != 0 && size > 0 && size <= UINT32_MAX;
}

/* Advances *at past the next sound FDE. At the end of the section it stays at that end. */
static bool next_function(struct frame_section *section, Dwarf_Off *at,
                          struct function_frame *ret) {
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off next = 0; read_entry(section, *at, &next, &entry) && next > *at;) {
        Dwarf_Off offset = *at;
        *at = next;
        if (!dwarf_cfi_cie_p(&entry) && describe(section, &entry.fde, ret)) {
            ret->entry.offset = (uint32_t)offset;
            return true;
        }
    }
    return false;
}

static struct frame_section section_of(const struct elf_file *file, struct byte_range range,
                                       bool is_eh_frame, uint64_t address) {
    Elf_Data data = {.d_buf = (void *)range.bytes, .d_size = MIN(range.size, TABLE_BYTES_MAX)};
    return (struct frame_section){file, data, is_eh_frame, address};
}

static uint64_t address_from_header(const struct elf_file *file) {
    const GElf_Phdr *segment = elf_file_program_header(file, PT_GNU_EH_FRAME);
    struct byte_range header = {0};
    if (segment)
        header = elf_file_range(file, segment->p_offset, segment->p_filesz);
    if (header.size < 8)
        return 0;
    uint64_t address = 0;
    struct byte_range pointer = {header.bytes + 4, header.size - 4};
    return take_encoded(&pointer, header.bytes[1], segment->p_vaddr + 4, &address) ? address : 0;
}

/* With no header of any kind, the first CIE gives the section away. */
static uint64_t address_from_content(const struct elf_file *file) {
    static const char cie[] = "\0\0\0\0\0\0\0\1zR";
    for (guint i = 0; i < file->program_headers->len; i++) {
        const GElf_Phdr *load = &g_array_index(file->program_headers, GElf_Phdr, i);
        struct byte_range range = elf_file_range(file, load->p_offset, load->p_filesz);
        const uint8_t *found = NULL;
        if (load->p_type == PT_LOAD && range.size > 0)
            found = memmem(range.bytes + 1, range.size - 1, cie, sizeof cie);
        if (found)
            return load->p_vaddr + (uint64_t)(found - 1 - range.bytes);
    }
    return 0;
}

static struct frame_section find_eh_frame(const struct elf_file *file) {
    GElf_Shdr header;
    if (elf_file_section(file, ".eh_frame", &header))
        return section_of(file, elf_file_range(file, header.sh_offset, header.sh_size), true,
                          header.sh_addr);
    uint64_t address = address_from_header(file);
    address = address ? address : address_from_content(file);
    return section_of(file, address ? elf_file_loaded_at(file, address) : (struct byte_range){0},
                      true, address);
}

static void update_view(struct elf_frames *frames) {
    g_array_sort(frames->entries, by_leading_number);
    frames->table.entries = (const struct frame_entry *)frames->entries->data;
    frames->table.count = frames->entries->len;
    frames->table.bytes = (struct byte_range){frames->bytes->data, frames->bytes->len};
}

/* `rest` is the table's own copy of function->rest. */
static void drop_signing(const struct function_frame *function, uint8_t *rest) {
    size_t skipped = 0;
    if (function->cie.augmentation[0] == 'z' && function->rest.size > 0)
        skipped = MIN(1U + rest[0], function->rest.size);
    signing_drop_instructions(rest + skipped, function->rest.size - skipped);
}

struct elf_frames *elf_frames_read(const struct elf_file *file) {
    struct frame_section section = find_eh_frame(file);
    struct elf_frames *frames = g_new0(struct elf_frames, 1);
    frames->entries = g_array_new(FALSE, FALSE, sizeof(struct frame_entry));
    frames->bytes = g_byte_array_new();
    frames->table.address = section.address;

    Dwarf_Off at = 0;
    const uint8_t *original = section.data.d_buf;
    for (struct function_frame function; next_function(&section, &at, &function);) {
        g_array_append_val(frames->entries, function.entry);
        guint copied = frames->bytes->len;
        g_byte_array_append(frames->bytes, original + copied,
                            (guint)MIN(at, section.data.d_size) - copied);
        drop_signing(&function, frames->bytes->data + (function.rest.bytes - original));
    }
    update_view(frames);
    return frames;
}

static void put(GByteArray *to, uint64_t value, guint size) {
    g_byte_array_append(to, (const guint8 *)&value, size);
}

/* libunwind reads only .eh_frame from another process, so a function from .debug_frame is written
 * out again in that format, with a CIE of its own. */
static void append_as_eh_frame(struct elf_frames *frames, struct function_frame function) {
    const Dwarf_CIE *cie = &function.cie;
    size_t initial = (size_t)(cie->initial_instructions_end - cie->initial_instructions);
    GByteArray *to = frames->bytes;
    bool fits_in_bytes = cie->code_alignment_factor < 128 && cie->return_address_register < 128 &&
                         cie->data_alignment_factor >= -64 && cie->data_alignment_factor < 64;
    if (!fits_in_bytes || cie->augmentation[0] == 'z' || initial > TABLE_BYTES_MAX ||
        to->len + initial + function.rest.size > TABLE_BYTES_MAX)
        return;

    const uint8_t common[] = {0,
                              0,
                              0,
                              0,
                              /* version */ 1,
                              'z',
                              'R',
                              0,
                              (uint8_t)cie->code_alignment_factor,
                              (uint8_t)(cie->data_alignment_factor & 0x7f),
                              (uint8_t)cie->return_address_register,
                              /* augmentation */ 1,
                              DW_EH_PE_pcrel | DW_EH_PE_sdata8};
    guint cie_offset = to->len;
    put(to, sizeof common + initial, 4);
    g_byte_array_append(to, common, sizeof common);
    g_byte_array_append(to, cie->initial_instructions, (guint)initial);

    function.entry.offset = to->len;
    put(to, 4 + 8 + 8 + 1 + function.rest.size, 4);
    put(to, to->len - cie_offset, 4);
    put(to, function.entry.address - (frames->table.address + to->len), 8);
    put(to, function.entry.size, 8);
    put(to, 0, 1);
    g_byte_array_append(to, function.rest.bytes, (guint)function.rest.size);
    drop_signing(&function, to->data + to->len - function.rest.size);
    g_array_append_val(frames->entries, function.entry);
}

void elf_frames_add_debug_frame(struct elf_frames *frames, const struct elf_file *file) {
    GElf_Shdr header;
    if (!elf_file_section(file, ".debug_frame", &header) || (header.sh_flags & SHF_COMPRESSED))
        return;
    struct frame_section section =
        section_of(file, elf_file_range(file, header.sh_offset, header.sh_size), false, 0);
    Dwarf_Off at = 0;
    for (struct function_frame function; next_function(&section, &at, &function);) {
        frames->table.entries = (const struct frame_entry *)frames->entries->data;
        if (!frame_table_find(&frames->table, function.entry.address))
            append_as_eh_frame(frames, function);
    }
    update_view(frames);
}

void elf_frames_free(struct elf_frames *frames) {
    if (!frames)
        return;
    g_array_unref(frames->entries);
    g_byte_array_unref(frames->bytes);
    g_free(frames);
}

const struct frame_entry *frame_table_find(const struct frame_table *table, uint64_t address) {
    size_t after = count_up_to(table->entries, table->count, sizeof *table->entries, address);
    const struct frame_entry *entry = after > 0 ? &table->entries[after - 1] : NULL;
    return entry && address - entry->address < entry->size ? entry : NULL;
}
