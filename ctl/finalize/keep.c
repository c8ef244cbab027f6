/* Puts on the shelf what unwinding and naming need of each module, while its file is to be had. */
#include "finalize/steps.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/error.h"
#include "finalize/isolate.h"
#include "symbols/debug_file.h"
#include "symbols/inflate.h"

/* A deferred snapshot also keeps its lines, if the file with them is no larger than this. */
#define COPIED_FILE_BYTES_MAX (8U << 20)
#define KEY_SIZE 168

struct keeping {
    const struct job *job;
    const struct job_module *module;
};

/* Followed by the table, unless the shelf has it already. */
struct kept {
    char key[KEY_SIZE];
};

/* Stripping a file keeps its build id, so the size is part of the key. */
static struct kept key_of(const struct elf_file *file, const struct window_module *module) {
    g_autofree char *stamp = g_strdup_printf("%s %" PRIu64 " %" PRIu64, module->path, module->inode,
                                             module->modified_ns);
    g_autofree char *digest = module->kind == MODULE_FILE
                                  ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, stamp, -1)
                                  : g_compute_checksum_for_data(
                                        G_CHECKSUM_SHA256, file->content.bytes, file->content.size);
    struct kept kept = {0};
    if (file->identity.build_id[0] != '\0')
        g_snprintf(kept.key, KEY_SIZE, "%s-%zx", file->identity.build_id, file->content.size);
    else
        g_snprintf(kept.key, KEY_SIZE, "none-%.32s-%zx", digest, file->content.size);
    return kept;
}

static struct module_table *shelved_table(const struct shelf *shelf, const char *key) {
    g_autoptr(GBytes) bytes = key ? shelf_read_module(shelf, key) : NULL;
    return bytes ? module_table_parse(bytes) : NULL;
}

static bool add_debug_frame(struct elf_frames *frames, const struct elf_file *file) {
    GElf_Shdr header;
    if (!file || !elf_file_section(file, ".debug_frame", &header))
        return false;
    AUTO(elf_file)
    inflated = header.sh_flags & SHF_COMPRESSED ? elf_file_inflate(file, NULL) : NULL;
    elf_frames_add_debug_frame(frames, inflated ? inflated : file);
    return true;
}

/* Start-up code brings a few entries even to a program built without unwind tables. */
static bool covers_little(const struct frame_table *frames, const struct elf_file *file) {
    GElf_Shdr text;
    if (!elf_file_section(file, ".text", &text))
        return false;
    uint64_t covered = 0;
    for (size_t i = 0; i < frames->count; i++)
        if (frames->entries[i].address - text.sh_addr < text.sh_size)
            covered += frames->entries[i].size;
    return covered < text.sh_size / 2;
}

static GBytes *build_table(const struct keeping *keeping, const struct elf_file *file) {
    AUTO(elf_frames) frames = elf_frames_read(file);
    if (!add_debug_frame(frames, file) && covers_little(&frames->table, file)) {
        struct debug_search search = {.indexes = keeping->job->indexes, .local_only = true};
        AUTO(elf_file)
        separate = debug_file_find(&file->identity, keeping->module->stored->path, &search);
        add_debug_frame(frames, separate);
    }
    return module_table_build(file, &frames->table);
}

static void keep_copy(const struct shelf *shelf, const char *key, const struct elf_file *file) {
    g_autofree char *name = g_strconcat(key, SHELF_COPY_SUFFIX, NULL);
    g_autoptr(GBytes) shelved = shelf_read_module(shelf, name);
    g_autoptr(GBytes) content = g_bytes_new_static(file->content.bytes, file->content.size);
    if (!shelved && file->content.size <= COPIED_FILE_BYTES_MAX && elf_file_has_dwarf(file))
        shelf_write_module(shelf, name, content, NULL);
}

static GBytes *read_module(const void *argument, GError **error) {
    const struct keeping *keeping = argument;
    const struct shelf *shelf = &keeping->job->shelf;
    AUTO(elf_file) file = job_module_open(keeping->module, error);
    if (!file)
        return NULL;

    struct kept kept = key_of(file, keeping->module->stored);
    if (keeping->job->options.keep_only)
        keep_copy(shelf, kept.key, file);
    AUTO(module_table) shelved = shelved_table(shelf, kept.key);
    g_autoptr(GBytes) table = shelved ? g_bytes_new(NULL, 0) : build_table(keeping, file);
    GByteArray *result = g_byte_array_new();
    layout_put(result, &kept, sizeof kept);
    layout_put(result, g_bytes_get_data(table, NULL), g_bytes_get_size(table));
    return g_byte_array_free_to_bytes(result);
}

static void note_problem(struct job_module *module, const GError *cause) {
    module->may_turn_up = cause->code != 0;
    /* The first attempt had the best chance, so its account stands. */
    if (!module->problem)
        module->problem = g_strdup(cause->message);
}

static bool keep_module(struct job *job, struct job_module *module, GError **error) {
    struct keeping keeping = {job, module};
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) result =
        run_isolated(read_module, &keeping, job->options.module_timeout_ns, job->progress, &cause);
    if (!result) {
        note_problem(module, cause);
        return true;
    }

    const struct kept *kept = g_bytes_get_data(result, NULL);
    g_free(module->key);
    module->key = g_strndup(kept->key, KEY_SIZE);
    g_clear_pointer(&module->problem, g_free);
    size_t size = g_bytes_get_size(result) - sizeof *kept;
    g_autoptr(GBytes) built = g_bytes_new_from_bytes(result, sizeof *kept, size);
    module->table = size > 0 ? module_table_parse(built) : shelved_table(&job->shelf, module->key);
    if (!module->table) {
        error_set(&cause, EIO, "cannot read its table in the store");
        note_problem(module, cause);
    }
    if (size == 0 || job->snapshot->read_only)
        return true;
    bool needed_later = job->options.keep_only;
    return shelf_write_module(&job->shelf, module->key, built, needed_later ? error : NULL) ||
           !needed_later;
}

bool keep_modules(struct job *job, GError **error) {
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    for (size_t i = 0; i < job->module_count; i++) {
        struct job_module *module = &job->modules[i];
        if (module->used && !module->table)
            module->table = shelved_table(&job->shelf, module->key);
        if (module->used && !module->table)
            g_ptr_array_add(missing, module);
    }
    if (missing->len > 0 && !job->options.keep_only)
        job_search_indexes(job);

    for (guint i = 0; i < missing->len; i++) {
        struct job_module *module = missing->pdata[i];
        progress_begin(job->progress, "keeping", module->stored->path, i + 1, missing->len);
        if (!keep_module(job, module, error))
            return false;
    }
    return true;
}
