#include "process/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/auto.h"
#include "common/clock.h"
#include "common/files.h"

#define PROC_FILE_BYTES_MAX (1U << 20)
#define KERNEL_THREAD_FLAG 0x200000

/* Fields of `stat`, counted from the one after the name. */
enum {
    STAT_STATE = 0,
    STAT_PARENT = 1,
    STAT_FLAGS = 6,
    STAT_THREADS = 17,
    STAT_START = 19,
};

int proc_open(uint32_t pid) {
    char path[32];
    g_snprintf(path, sizeof path, "/proc/%u", pid);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool has_lost_its_memory(int folder) {
    char byte = 0;
    return readlinkat(folder, "exe", &byte, 1) < 0 && errno == ENOENT;
}

int proc_open_live_thread(int folder) {
    if (!has_lost_its_memory(folder))
        return fcntl(folder, F_DUPFD_CLOEXEC, 0);

    g_autoptr(DIR) threads = folder_list_at(folder, "task");
    for (const char *tid = NULL; threads && (tid = folder_next(threads));) {
        AUTO_FD thread = proc_open((uint32_t)strtoul(tid, NULL, 10));
        bool is_still_ours = faccessat(dirfd(threads), tid, F_OK, 0) == 0;
        if (thread >= 0 && is_still_ours && !has_lost_its_memory(thread))
            return fd_steal(&thread);
    }
    errno = ESRCH;
    return -1;
}

bool proc_read_name(int folder, char ret[TASK_NAME_SIZE]) {
    g_autofree char *text = file_text_at(folder, "comm", PROC_FILE_BYTES_MAX);
    if (!text || !*text)
        return false;
    text[strlen(text) - 1] = '\0';
    g_strlcpy(ret, text, TASK_NAME_SIZE);
    return true;
}

static bool read_stat(int folder, struct proc_identity *identity) {
    g_autofree char *text = file_text_at(folder, "stat", PROC_FILE_BYTES_MAX);
    /* The name may hold parentheses and spaces. */
    const char *name_end = text ? strrchr(text, ')') : NULL;
    if (!name_end || !name_end[1])
        return false;
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", STAT_START + 2);
    if (g_strv_length(fields) <= STAT_START)
        return false;
    identity->parent_pid = (uint32_t)strtoul(fields[STAT_PARENT], NULL, 10);
    identity->is_kernel_thread = strtoul(fields[STAT_FLAGS], NULL, 10) & KERNEL_THREAD_FLAG;
    identity->is_zombie =
        strchr("ZX", fields[STAT_STATE][0]) && strtoul(fields[STAT_THREADS], NULL, 10) <= 1;
    identity->start_ticks = strtoull(fields[STAT_START], NULL, 10);
    return true;
}

uint32_t proc_parent_of(uint32_t pid) {
    AUTO_FD folder = proc_open(pid);
    struct proc_identity identity = {0};
    return folder >= 0 && read_stat(folder, &identity) ? identity.parent_pid : 0;
}

uint32_t proc_status_number(const char *status, const char *key, unsigned index) {
    const char *line = strstr(status, key);
    const char *at = line ? line + strlen(key) : "";
    uint32_t number = 0;
    for (unsigned i = 0; i <= index && *at == '\t'; i++)
        number = (uint32_t)strtoul(at, (char **)&at, 10);
    return number;
}

static uint64_t inode_at(int folder, const char *name) {
    struct stat status;
    return fstatat(folder, name, &status, 0) == 0 ? status.st_ino : 0;
}

static int64_t read_clock_offset_ns(int folder, const char *name) {
    g_autofree char *text = file_text_at(folder, name, PROC_FILE_BYTES_MAX);
    char *at = text ? strstr(text, "monotonic") : NULL;
    if (!at)
        return 0;
    int64_t seconds = strtoll(at + strlen("monotonic"), &at, 10);
    return seconds * (int64_t)SECOND_NS + strtoll(at, NULL, 10);
}

bool proc_read_identity(int folder, struct proc_identity *ret) {
    struct proc_identity identity = {0};
    g_autofree char *status = file_text_at(folder, "status", PROC_FILE_BYTES_MAX);
    if (!status || !read_stat(folder, &identity) || !proc_read_name(folder, identity.name))
        return false;
    identity.pid = proc_status_number(status, "\nTgid:", 0);
    identity.inner_pid = proc_status_number(status, "\nNStgid:", UINT_MAX - 1);
    identity.inner_pid = identity.inner_pid ? identity.inner_pid : identity.pid;
    identity.user = proc_status_number(status, "\nUid:", 1);
    identity.pid_namespace = inode_at(folder, "ns/pid");
    identity.mount_namespace = inode_at(folder, "ns/mnt");
    /* The file describes the namespace of future children, and is empty once the first thread has
     * exited. */
    uint64_t time_namespace = inode_at(folder, "ns/time");
    if (time_namespace && time_namespace != inode_at(AT_FDCWD, "/proc/self/ns/time"))
        identity.clock_offset_ns = read_clock_offset_ns(folder, "timens_offsets") -
                                   read_clock_offset_ns(AT_FDCWD, "/proc/self/timens_offsets");
    *ret = identity;
    return true;
}

void proc_trim_deleted(char *path) {
    static const char suffix[] = " (deleted)";
    if (g_str_has_suffix(path, suffix))
        path[strlen(path) - strlen(suffix)] = '\0';
}

char *proc_read_exe(int folder) {
    AUTO_FD thread = proc_open_live_thread(folder);
    char path[PATH_MAX] = {0};
    if (thread < 0 || readlinkat(thread, "exe", path, sizeof path - 1) < 0)
        return NULL;
    proc_trim_deleted(path);
    return g_strdup(path);
}

GStrv proc_read_cgroups(int folder) {
    g_autofree char *text = file_text_at(folder, "cgroup", PROC_FILE_BYTES_MAX);
    if (!text)
        return NULL;
    GStrv lines = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *path = strstr(*line, ":/");
        path = path ? path + 1 : "";
        memmove(*line, path, strlen(path) + 1);
    }
    return lines;
}

/* "7f1c0000-7f1c2000 r-xp 00001000 08:01 1234     /path" */
static const char *parse_mapping(char *line, struct record_mapping *mapping, size_t path_size) {
    char *at = line;
    mapping->start = strtoull(at, &at, 16);
    mapping->end = strtoull(at + 1, &at, 16);
    const char *permissions = at + 1;
    at += strlen(" r-xp");
    *at = '\0';
    mapping->file_offset = strtoull(at + 1, &at, 16);
    unsigned major = (unsigned)strtoul(at, &at, 16);
    mapping->device = makedev(major, (unsigned)strtoul(at + 1, &at, 16));
    mapping->inode = strtoull(at, &at, 10);
    at[strcspn(at, "\n")] = '\0';
    g_strlcpy(mapping->path, at + strspn(at, " "), path_size);
    return permissions;
}

bool proc_read_maps(int folder,
                    void (*visit)(void *user, const struct record_mapping *mapping,
                                  const char *permissions),
                    void *user) {
    AUTO_FD thread = proc_open_live_thread(folder);
    AUTO_FD fd = thread < 0 ? -1 : openat(thread, "maps", O_RDONLY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        return false;
    fd = -1;

    g_autofree struct record_mapping *mapping = g_malloc0(sizeof *mapping + PATH_MAX);
    g_autofree char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0 && strchr(line, '\n');)
        visit(user, mapping, parse_mapping(line, mapping, PATH_MAX));
    (void)fclose(file);
    return true;
}
