#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/error.h"

void build_id_format(struct byte_range id, char text[BUILD_ID_SIZE]) {
    text[0] = '\0';
    for (size_t i = 0; id.size < BUILD_ID_SIZE / 2 && i < id.size; i++)
        snprintf(text + 2 * i, 3, "%02x", id.bytes[i]);
}

void elf_notes_each(Elf_Data *notes, const char *owner, uint32_t type, note_visitor visit,
                    void *user) {
    GElf_Nhdr note;
    size_t name = 0;
    size_t description = 0;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &description)) > 0;) {
        const uint8_t *bytes = notes->d_buf;
        if (note.n_type == type && note.n_namesz == strlen(owner) + 1 &&
            memcmp(bytes + name, owner, note.n_namesz) == 0)
            visit(user, (struct byte_range){bytes + description, note.n_descsz});
    }
}

static void read_identity(struct elf_file *file) {
    struct elf_identity *identity = &file->identity;
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (size > 0)
        build_id_format((struct byte_range){id, (size_t)size}, identity->build_id);

    /* A link is a file's name. A path could point anywhere. */
    const char *link = dwelf_elf_gnu_debuglink(file->elf, &identity->debug_link_crc);
    if (link && !strchr(link, '/') && strlen(link) < sizeof identity->debug_link)
        g_strlcpy(identity->debug_link, link, sizeof identity->debug_link);
}

static bool read_headers(struct elf_file *file) {
    size_t count = 0;
    if (!file->elf || !gelf_getehdr(file->elf, &file->header) ||
        file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
        file->header.e_ident[EI_DATA] != ELFDATA2LSB || elf_getphdrnum(file->elf, &count) < 0)
        return false;

    for (int i = 0; i < (int)MIN(count, PROGRAM_HEADERS_MAX); i++) {
        GElf_Phdr header;
        if (gelf_getphdr(file->elf, i, &header))
            g_array_append_val(file->program_headers, header);
    }
    return true;
}

struct elf_file *elf_file_take(int fd, GError **error) {
    AUTO(elf_file) file = g_new0(struct elf_file, 1);
    file->fd = fd;
    file->program_headers = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
    elf_version(EV_CURRENT);
    file->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (!read_headers(file)) {
        error_set(error, 0, "it is not a valid 64-bit ELF file");
        return NULL;
    }
    file->content.bytes = (const uint8_t *)elf_rawfile(file->elf, &file->content.size);
    if (!file->content.bytes) {
        error_set(error, ENOMEM, "cannot map it");
        return NULL;
    }
    read_identity(file);
    return g_steal_pointer(&file);
}

struct elf_file *elf_file_open_at(int folder, const char *path, GError **error) {
    /* Opening a device can have effects, so look first. */
    struct stat status;
    if (fstatat(folder, path, &status, 0) == 0 && !S_ISREG(status.st_mode)) {
        error_set(error, 0, "it is not a regular file");
        return NULL;
    }
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0)
        return elf_file_take(fd, error);
    error_set(error, errno, "cannot open it");
    return NULL;
}

void elf_file_free(struct elf_file *file) {
    if (!file)
        return;
    elf_end(file->elf);
    fd_close(&file->fd);
    g_array_unref(file->program_headers);
    g_free(file);
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header) {
    size_t names = 0;
    const char *name = NULL;
    if (elf_getshdrstrndx(file->elf, &names) == 0)
        name = elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *ret_header) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, ret_header) && ret_header->sh_type != SHT_NOBITS &&
            ret_header->sh_size > 0 && strcmp(elf_file_section_name(file, ret_header), name) == 0)
            return section;
    return NULL;
}

bool elf_file_has_dwarf(const struct elf_file *file) {
    GElf_Shdr header;
    return elf_file_section(file, ".debug_info", &header) ||
           elf_file_section(file, ".zdebug_info", &header);
}

bool elf_file_has_symtab(const struct elf_file *file) {
    GElf_Shdr header;
    return elf_file_section(file, ".symtab", &header);
}

const GElf_Phdr *elf_file_program_header(const struct elf_file *file, uint32_t type) {
    for (guint i = 0; i < file->program_headers->len; i++)
        if (g_array_index(file->program_headers, GElf_Phdr, i).p_type == type)
            return &g_array_index(file->program_headers, GElf_Phdr, i);
    return NULL;
}

struct byte_range elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size) {
    if (offset > file->content.size || size > file->content.size - offset)
        return (struct byte_range){0};
    return (struct byte_range){file->content.bytes + offset, size};
}

struct byte_range elf_file_loaded_at(const struct elf_file *file, uint64_t address) {
    for (guint i = 0; i < file->program_headers->len; i++) {
        const GElf_Phdr *load = &g_array_index(file->program_headers, GElf_Phdr, i);
        uint64_t skipped = address - load->p_vaddr;
        if (load->p_type == PT_LOAD && address >= load->p_vaddr && skipped < load->p_filesz)
            return elf_file_range(file, load->p_offset + skipped, load->p_filesz - skipped);
    }
    return (struct byte_range){0};
}
