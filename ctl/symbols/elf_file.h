/* An ELF file that nobody vouches for. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/auto.h"

/* In hexadecimal, with its NUL. A longer build id counts as none. */
#define BUILD_ID_SIZE 136
#define DEBUG_LINK_SIZE 256
#define PROGRAM_HEADERS_MAX 1024

/* What tells which debug file belongs to a module. Texts are "" where it has none. */
struct elf_identity {
    char build_id[BUILD_ID_SIZE];
    char debug_link[DEBUG_LINK_SIZE];
    uint32_t debug_link_crc;
    uint32_t reserved;
};

/* A loaded, executable part of the file. */
struct segment {
    uint64_t file_offset;
    uint64_t address;
    uint64_t size;
};

struct byte_range {
    const uint8_t *bytes; /* NULL if there is no such range */
    size_t size;
};

struct elf_file {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
    struct byte_range content;
    GArray *program_headers; /* GElf_Phdr */
    struct elf_identity identity;
};

/* Takes `fd`, also when it fails. Only 64-bit little-endian files pass; for others the error's
 * code is 0. */
struct elf_file *elf_file_take(int fd, GError **error);

/* Opens nothing but a regular file. */
struct elf_file *elf_file_open_at(int folder, const char *path, GError **error);

void elf_file_free(struct elf_file *file);
DEFINE_AUTO(elf_file)

/* NULL unless the section is there and has content. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *ret_header);
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);
bool elf_file_has_dwarf(const struct elf_file *file);
bool elf_file_has_symtab(const struct elf_file *file);

/* The first program header of a type, or NULL. */
const GElf_Phdr *elf_file_program_header(const struct elf_file *file, uint32_t type);

struct byte_range elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size);

/* What is loaded at `address`, up to the end of its segment. */
struct byte_range elf_file_loaded_at(const struct elf_file *file, uint64_t address);

/* Calls `visit` for each note in `notes` that has this owner and type. */
typedef void (*note_visitor)(void *user, struct byte_range description);
void elf_notes_each(Elf_Data *notes, const char *owner, uint32_t type, note_visitor visit,
                    void *user);

/* Writes "" if the id is too long. */
void build_id_format(struct byte_range id, char text[BUILD_ID_SIZE]);
