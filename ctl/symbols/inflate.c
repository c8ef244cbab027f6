#include "symbols/inflate.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#include "common/error.h"
#include "common/record.h"

/* Debian 12's libelf does not know it. */
#define COMPRESSED_WITH_ZSTD 2
#define INFLATED_BYTES_MAX (8ULL << 30)
/* Debug data shrinks about five times. */
#define COMPRESSION_RATIO_MAX 256

struct section {
    Elf64_Shdr header;  /* as it will be written */
    uint32_t algorithm; /* 0 if it is not compressed */
    struct byte_range content;
};

bool elf_file_is_compressed(const struct elf_file *file) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED))
            return true;
    return false;
}

static bool is_needed(const struct elf_file *file, const GElf_Shdr *header) {
    static const char *const needed[] = {".debug_info",
                                         ".debug_abbrev",
                                         ".debug_line",
                                         ".debug_line_str",
                                         ".debug_str",
                                         ".debug_str_offsets",
                                         ".debug_addr",
                                         ".debug_ranges",
                                         ".debug_rnglists",
                                         ".debug_types",
                                         ".debug_frame",
                                         ".gnu_debugaltlink",
                                         NULL};
    return header->sh_type == SHT_SYMTAB || header->sh_type == SHT_STRTAB ||
           header->sh_type == SHT_NOTE ||
           (header->sh_type != SHT_NOBITS &&
            g_strv_contains(needed, elf_file_section_name(file, header)));
}

/* A section that is left out stays as an empty header, so that the others keep their numbers. */
static struct section plan_section(const struct elf_file *file, Elf_Scn *from, uint64_t offset) {
    struct section section = {0};
    GElf_Shdr header;
    if (!gelf_getshdr(from, &header) || !is_needed(file, &header))
        return section;

    section.content = elf_file_range(file, header.sh_offset, header.sh_size);
    header.sh_size = section.content.size;
    Elf64_Chdr compression;
    if ((header.sh_flags & SHF_COMPRESSED) && section.content.size >= sizeof compression) {
        memcpy(&compression, section.content.bytes, sizeof compression);
        section.content.bytes += sizeof compression;
        section.content.size -= sizeof compression;
        section.algorithm = compression.ch_type;
        header.sh_size = MIN(compression.ch_size, INFLATED_BYTES_MAX);
    }
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header.sh_offset = offset;
    section.header = header;
    return section;
}

static bool write_section(const struct section *section, uint8_t *to) {
    struct byte_range from = section->content;
    uLongf size = section->header.sh_size;
    if (section->algorithm == ELFCOMPRESS_ZLIB)
        return uncompress(to, &size, from.bytes, from.size) == Z_OK;
    if (section->algorithm == COMPRESSED_WITH_ZSTD)
        return ZSTD_decompress(to, size, from.bytes, from.size) == size;
    if (section->algorithm != 0 || size != from.size)
        return false;
    if (size > 0)
        memcpy(to, from.bytes, size);
    return true;
}

static bool write_file(Elf64_Ehdr header, const GArray *sections, uint8_t *to) {
    memcpy(to, &header, sizeof header);
    for (guint i = 0; i < sections->len; i++) {
        const struct section *section = &g_array_index(sections, struct section, i);
        memcpy(to + header.e_shoff + i * sizeof(Elf64_Shdr), &section->header, sizeof(Elf64_Shdr));
        if (!write_section(section, to + section->header.sh_offset))
            return false;
    }
    return true;
}

static bool fill(int fd, const struct elf_file *file, GError **error) {
    g_autoptr(GArray) sections = g_array_new(FALSE, TRUE, sizeof(struct section));
    g_array_set_size(sections, 1);
    uint64_t size = sizeof(Elf64_Ehdr);
    for (Elf_Scn *from = NULL; (from = elf_nextscn(file->elf, from));) {
        struct section section = plan_section(file, from, size);
        g_array_append_val(sections, section);
        size += padded_size(section.header.sh_size);
    }
    if (size > INFLATED_BYTES_MAX || size / COMPRESSION_RATIO_MAX > file->content.size ||
        sections->len >= SHN_LORESERVE)
        return fail(error, "its compressed sections claim an impossible size");

    Elf64_Ehdr header = file->header;
    header.e_phoff = 0;
    header.e_phnum = 0;
    header.e_shoff = size;
    header.e_shnum = (uint16_t)sections->len;
    size += sections->len * sizeof(Elf64_Shdr);
    uint8_t *to = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0)
        to = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (to == MAP_FAILED)
        return fail_errno(error, errno, "cannot decompress it");
    bool written = write_file(header, sections, to);
    munmap(to, size);
    return written || fail(error, "its compressed sections are corrupt");
}

struct elf_file *elf_file_inflate(const struct elf_file *file, GError **error) {
    AUTO_FD fd = memfd_create("debug data", MFD_CLOEXEC);
    return fill(fd, file, error) ? elf_file_take(fd_steal(&fd), error) : NULL;
}
