#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/files.h"
#include "contract/channel.h"
#include "doctor/checkup.h"
#include "finalize/isolate.h"
#include "symbols/debug_file.h"

#define MAPS_BYTES_MAX (256U << 20)
#define STATUS_BYTES_MAX 65536
#define FILE_TIMEOUT_NS (20 * SECOND_NS)
#define NAMES_SHOWN_MAX 6

enum lack {
    LACKS_ACCESS,
    LACKS_UNWIND_DATA,
    LACKS_SYMBOLS,
    LACKS_LINES,
    LACKS,
};

static const struct {
    const char *key; /* in a bug report */
    const char *check;
    const char *finding;
    const char *remedy;
    const char *if_none;
} lacks[LACKS] = {
    [LACKS_ACCESS] =
        {"unreadable", "symbols", "cannot read the mapped build of",
         "run as root, which can read deleted and private files, or restart the program", NULL},
    [LACKS_UNWIND_DATA] = {"no_unwind_data", "unwind",
                           "stacks may be cut, for want of unwind data, in",
                           "build with -fasynchronous-unwind-tables or -fno-omit-frame-pointer",
                           "every module has unwind data"},
    [LACKS_SYMBOLS] = {"no_symbols", "symbols", "only exported functions have names in",
                       "install their -dbgsym packages, give --search-dir, or set DEBUGINFOD_URLS",
                       NULL},
    [LACKS_LINES] = {"no_lines", "symbols", "there are names, but no files and lines, in",
                     "build with -g, or give --search-dir with their debug files", NULL},
};

struct survey {
    struct checkup *checkup;
    pid_t pid;
    int proc;
    json_object *modules;
    GHashTable *seen; /* paths */
    GPtrArray *lacking[LACKS];
    bool has_markers;
    bool has_generated_code;
};

struct mapped_file {
    int proc;
    const char *range;
    const char *path;
};

struct examination {
    unsigned lacks; /* a bit for each */
    char build_id[BUILD_ID_SIZE];
};

/* By its path only if that still leads to the mapped file. */
static struct elf_file *open_mapped(const struct mapped_file *mapped) {
    uint64_t start = g_ascii_strtoull(mapped->range, NULL, 16);
    uint64_t end = g_ascii_strtoull(strchrnul(mapped->range, '-') + 1, NULL, 16);
    g_autofree char *link = g_strdup_printf("map_files/%jx-%jx", start, end);
    g_autofree char *rooted = g_strconcat("root", mapped->path, NULL);
    struct elf_file *file = elf_file_open_at(mapped->proc, link, NULL);
    if (file || g_str_has_suffix(mapped->path, " (deleted)"))
        return file;
    return elf_file_open_at(mapped->proc, rooted, NULL);
}

static bool has_section(const struct elf_file *file, const char *name) {
    GElf_Shdr header;
    return file && elf_file_section(file, name, &header);
}

static unsigned lacks_of(const struct elf_file *file, const char *path) {
    struct debug_search search = {.local_only = true};
    AUTO(elf_file)
    separate = elf_file_has_dwarf(file) ? NULL : debug_file_find(&file->identity, path, &search);
    bool unwinds = elf_file_program_header(file, PT_GNU_EH_FRAME) ||
                   has_section(file, ".eh_frame") || has_section(file, ".debug_frame") ||
                   has_section(separate, ".debug_frame");
    unsigned found = unwinds ? 0 : 1U << LACKS_UNWIND_DATA;
    if (elf_file_has_dwarf(file) || (separate && elf_file_has_dwarf(separate)))
        return found;
    return found | 1U << (separate || elf_file_has_symtab(file) ? LACKS_LINES : LACKS_SYMBOLS);
}

static GBytes *examine_file(const void *argument, GError **error) {
    const struct mapped_file *mapped = argument;
    AUTO(elf_file) file = open_mapped(mapped);
    if (!file) {
        error_set(error, 0, "cannot read %s", mapped->path);
        return NULL;
    }
    struct examination result = {.lacks = lacks_of(file, mapped->path)};
    g_strlcpy(result.build_id, file->identity.build_id, sizeof result.build_id);
    return g_bytes_new(&result, sizeof result);
}

static void examine_module(struct survey *survey, const char *range, const char *path) {
    struct mapped_file mapped = {.proc = survey->proc, .range = range, .path = path};
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = run_isolated(examine_file, &mapped, FILE_TIMEOUT_NS, NULL, &error);
    const struct examination *result = bytes ? g_bytes_get_data(bytes, NULL) : NULL;
    unsigned found = result ? result->lacks : 1U << LACKS_ACCESS;
    json_object *module = json_append_object(survey->modules);
    json_set_text(module, "path", path);
    json_set_text(module, "build_id", result ? result->build_id : NULL);
    for (unsigned lack = 0; lack < LACKS; lack++) {
        json_set_bool(module, lacks[lack].key, found >> lack & 1);
        if (found >> lack & 1)
            g_ptr_array_add(survey->lacking[lack], g_path_get_basename(path));
    }
}

/* "RANGE PERMISSIONS OFFSET DEVICE INODE PATH" */
static void examine_mapping(struct survey *survey, const char *line) {
    g_auto(GStrv) fields = g_strsplit(line, " ", 6);
    if (g_strv_length(fields) < 5)
        return;
    const char *path = fields[5] ? g_strchug(fields[5]) : "";
    survey->has_markers |= g_str_has_prefix(path, "/memfd:" CHANNEL_MEMFD_NAME);
    if (!strchr(fields[1], 'x') || g_str_has_prefix(path, "[v") || strcmp(path, "[uprobes]") == 0)
        return;
    if (*path != '/' || g_str_has_prefix(path, "/memfd:"))
        survey->has_generated_code = true;
    else if (g_hash_table_add(survey->seen, g_strdup(path)))
        examine_module(survey, fields[0], path);
}

static void report_lack(const struct survey *survey, enum lack lack) {
    const GPtrArray *names = survey->lacking[lack];
    if (names->len == 0) {
        if (lacks[lack].if_none)
            checkup_pass(survey->checkup, lacks[lack].check, "%s", lacks[lack].if_none);
        return;
    }
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < MIN(names->len, NAMES_SHOWN_MAX); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    if (names->len > NAMES_SHOWN_MAX)
        g_string_append_printf(list, " and %u more", names->len - NAMES_SHOWN_MAX);
    checkup_add(survey->checkup, lacks[lack].check, FINDING_WARNING, lacks[lack].remedy, "%s %s",
                lacks[lack].finding, list->str);
}

static bool has_perf_map(const struct survey *survey) {
    g_autofree char *status = file_text_at(survey->proc, "status", STATUS_BYTES_MAX);
    const char *ids = status ? strstr(status, "\nNStgid:") : NULL;
    g_autofree char *line = ids ? g_strndup(ids + 1, strcspn(ids + 1, "\n")) : NULL;
    const char *innermost = line ? strrchr(line, '\t') : NULL;
    g_autofree char *path = g_strdup_printf("root/tmp/perf-%s.map", innermost ? innermost + 1 : "");
    struct stat map;
    return fstatat(survey->proc, path, &map, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(map.st_mode);
}

static void report(const struct survey *survey) {
    struct checkup *checkup = survey->checkup;
    if (survey->has_markers)
        checkup_pass(checkup, "markers", "process %d has loaded the collector", survey->pid);
    else
        checkup_add(checkup, "markers", FINDING_WARNING,
                    "use --trigger loop, function:SYMBOL or busy, which need none; or link "
                    "libspiked.so; or for ITT, restart it with INTEL_LIBITTNOTIFY64 set to the "
                    "collector's path",
                    "process %d has not loaded the collector, so it has no frames or tasks",
                    survey->pid);
    guint complete = g_hash_table_size(survey->seen) - survey->lacking[LACKS_ACCESS]->len -
                     survey->lacking[LACKS_SYMBOLS]->len - survey->lacking[LACKS_LINES]->len;
    if (complete > 0)
        checkup_pass(checkup, "symbols", "%u of %u modules have names, files and lines", complete,
                     g_hash_table_size(survey->seen));
    for (unsigned lack = LACKS; lack-- > 0;)
        report_lack(survey, lack);
    if (survey->has_generated_code && !has_perf_map(survey))
        checkup_add(checkup, "symbols", FINDING_WARNING,
                    "use node --perf-basic-prof, python -X perf, `jcmd PID Compiler.perfmap`, or "
                    "ITT's JIT API",
                    "it has generated code, and no perf map to name it");
}

void check_process(struct checkup *checkup, pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    AUTO_FD proc = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autofree char *maps = proc < 0 ? NULL : file_text_at(proc, "maps", MAPS_BYTES_MAX);
    if (proc < 0 || (maps && *maps == '\0')) {
        checkup_add(checkup, "process", FINDING_PROBLEM, "give the pid of a running program",
                    "there is no process %d with code of its own", pid);
        return;
    }
    if (!maps) {
        checkup_add(checkup, "process", FINDING_PROBLEM, "run as its user, or as root",
                    "this user may not inspect process %d", pid);
        return;
    }

    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct survey survey = {.checkup = checkup,
                            .pid = pid,
                            .proc = proc,
                            .modules = json_set_array(checkup->facts, "modules"),
                            .seen = seen};
    for (unsigned lack = 0; lack < LACKS; lack++)
        survey.lacking[lack] = g_ptr_array_new_with_free_func(g_free);
    char *rest = NULL;
    for (char *line = strtok_r(maps, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        examine_mapping(&survey, line);
    report(&survey);
    for (unsigned lack = 0; lack < LACKS; lack++)
        g_ptr_array_unref(survey.lacking[lack]);
}
