/* A module's call frame information, in one form whatever form its file has. */
#pragma once

#include "symbols/elf_file.h"

enum frame_entry_flags {
    FRAME_OF_SIGNAL = 1 << 0, /* it returns to interrupted code, not to a caller */
};

/* Finds the frame description entry of one function. */
struct frame_entry {
    uint64_t address;
    uint32_t size;
    uint32_t offset; /* into the table's bytes */
    uint32_t flags;
    uint32_t reserved;
};

/* A view. */
struct frame_table {
    const struct frame_entry *entries; /* in order of address */
    size_t count;
    struct byte_range bytes; /* in the format of .eh_frame */
    uint64_t address;        /* the ELF address that the bytes are relative to */
};

const struct frame_entry *frame_table_find(const struct frame_table *table, uint64_t address);

struct elf_frames {
    struct frame_table table;
    GArray *entries;
    GByteArray *bytes;
};

/* Reads .eh_frame, which needs neither section headers nor .eh_frame_hdr. */
struct elf_frames *elf_frames_read(const struct elf_file *file);

/* Adds the functions in the file's uncompressed .debug_frame that the table lacks. */
void elf_frames_add_debug_frame(struct elf_frames *frames, const struct elf_file *file);

void elf_frames_free(struct elf_frames *frames);
DEFINE_AUTO(elf_frames)
