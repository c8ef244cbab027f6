#include "render/source_line.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/files.h"

#define SOURCE_BYTES_MAX (64U << 20)
#define LINE_BYTES_MAX 512

static char *line_of_file(const char *path, uint32_t number) {
    g_autofree char *text = file_text_at(AT_FDCWD, path, SOURCE_BYTES_MAX);
    const char *line = text && g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;
    for (; line && number > 1; number--) {
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    if (!line || !*line)
        return NULL;
    line += strspn(line, " \t");
    size_t length = strcspn(line, "\n");
    return g_strchomp(g_strdelimit(g_strndup(line, MIN(length, LINE_BYTES_MAX)), "\t", ' '));
}

static char *find_under(const char *dir, const char *path, uint32_t number) {
    const char *equals = strchr(dir, '=');
    if (equals && !g_file_test(dir, G_FILE_TEST_IS_DIR)) {
        size_t length = (size_t)(equals - dir);
        if (strncmp(path, dir, length) != 0)
            return NULL;
        g_autofree char *moved = g_build_filename(equals + 1, path + length, NULL);
        return line_of_file(moved, number);
    }
    for (const char *tail = path; tail; tail = strchr(tail + 1, '/')) {
        g_autofree char *candidate = g_build_filename(dir, tail, NULL);
        char *line = line_of_file(candidate, number);
        if (line)
            return line;
    }
    return NULL;
}

/* The path comes from the watched program, which must not get a secret printed by naming it. */
static bool is_public_source(const char *path) {
    static const char *const endings[] = {".c",   ".h",   ".cc", ".cpp", ".cxx", ".hh", ".hpp",
                                          ".hxx", ".inl", ".rs", ".f",   ".f90", ".go", ".zig",
                                          ".s",   ".cu",  ".d",  ".adb", NULL};
    const char *dot = strrchr(path, '.');
    g_autofree char *ending = g_ascii_strdown(dot ? dot : "", -1);
    struct stat status;
    return g_strv_contains(endings, ending) && lstat(path, &status) == 0 &&
           S_ISREG(status.st_mode) && (status.st_mode & S_IROTH);
}

char *source_line_find(const struct frame *frame, const char *const *dirs) {
    if (!frame->file || frame->line == 0)
        return NULL;
    /* Without "..", so that it stays below the folder it is joined to. */
    g_autofree char *path = g_canonicalize_filename(frame->file, "/");
    for (; dirs && *dirs; dirs++) {
        char *line = find_under(*dirs, path, frame->line);
        if (line)
            return line;
    }
    return frame->file[0] == '/' && is_public_source(path) ? line_of_file(path, frame->line) : NULL;
}
