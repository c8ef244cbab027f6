#include "capture/unprivileged/task_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/auto.h"
#include "common/clock.h"
#include "common/files.h"
#include "process/proc.h"

#define PATH_SIZE 64
#define STATUS_BYTES_MAX (1U << 20)
#define FORKED_WITHOUT_EXEC_FLAG 0x40

/* Numbered as in proc(5). */
enum {
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_USER_TICKS = 14,
    FIELD_SYSTEM_TICKS = 15,
    FIELD_THREADS = 20,
    FIELD_START_TICKS = 22,
    FIELD_CODE_START = 26,
    FIELD_STACK_TOP = 28,
    FIELD_ENVIRONMENT_END = 51,
    FIELDS,
};

static const char *path_of(struct task_id id, const char *file, char path[PATH_SIZE]) {
    g_snprintf(path, PATH_SIZE, "/proc/%u/task/%u/%s", id.pid, id.tid, file);
    return path;
}

bool task_read(struct task_id id, const char *file, char *text, size_t size) {
    char path[PATH_SIZE];
    AUTO_FD fd = open(path_of(id, file, path), O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    text[MAX(length, 0)] = '\0';
    return length >= 0;
}

bool task_read_stat(struct task_id id, struct task_stat *ret) {
    char text[1280];
    /* The name may hold parentheses and spaces. */
    char *name = task_read(id, "stat", text, sizeof text) ? strchr(text, '(') : NULL;
    char *at = name ? strrchr(name, ')') : NULL;
    if (!at || strlen(at) < strlen(") S"))
        return false;
    *at = '\0';
    *ret = (struct task_stat){.state = at[2]};
    g_strlcpy(ret->name, name + 1, sizeof ret->name);

    uint64_t fields[FIELDS] = {0};
    at += strlen(") S");
    for (size_t i = FIELD_PARENT; i < FIELDS; i++)
        fields[i] = strtoull(at, &at, 10);
    uint64_t tick_ns = SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK);
    ret->threads = (uint32_t)fields[FIELD_THREADS];
    ret->user_ns = fields[FIELD_USER_TICKS] * tick_ns;
    ret->system_ns = fields[FIELD_SYSTEM_TICKS] * tick_ns;
    ret->start_ticks = fields[FIELD_START_TICKS];
    if (fields[FIELD_CODE_START] != 0)
        ret->layout = (struct program_layout){
            .code_start = fields[FIELD_CODE_START],
            .stack_top = fields[FIELD_STACK_TOP],
            .environment_end = fields[FIELD_ENVIRONMENT_END],
            .is_inherited = fields[FIELD_FLAGS] & FORKED_WITHOUT_EXEC_FLAG,
        };
    return true;
}

bool task_is_gone(struct task_id id) {
    struct task_stat stat;
    return task_read_stat(id, &stat) ? task_has_ended(&stat) : errno == ENOENT || errno == ESRCH;
}

bool task_read_status(struct task_id id, struct task_status *ret) {
    char path[PATH_SIZE];
    g_autofree char *text = file_text_at(AT_FDCWD, path_of(id, "status", path), STATUS_BYTES_MAX);
    if (!text)
        return false;
    uint32_t inner_tid = proc_status_number(text, "\nNSpid:", UINT_MAX - 1);
    *ret = (struct task_status){
        .pid = proc_status_number(text, "\nTgid:", 0),
        .parent_pid = proc_status_number(text, "\nPPid:", 0),
        .inner_tid = inner_tid ? inner_tid : id.tid,
        .switches = (uint64_t)proc_status_number(text, "\nvoluntary_ctxt_switches:", 0) +
                    proc_status_number(text, "\nnonvoluntary_ctxt_switches:", 0),
        .code_kb = (uint64_t)proc_status_number(text, "\nVmExe:", 0) +
                   proc_status_number(text, "\nVmLib:", 0),
        .shared_kb = proc_status_number(text, "\nRssShmem:", 0),
    };
    ret->has_ended = strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX");
    text[strcspn(text, "\n")] = '\0';
    g_autofree char *name = g_strcompress(text + MIN(strlen(text), strlen("Name:\t")));
    g_strlcpy(ret->name, name, sizeof ret->name);
    return ret->pid != 0;
}

bool task_read_name(struct task_id id, char ret[TASK_NAME_SIZE]) {
    char text[TASK_NAME_SIZE + 1];
    if (!task_read(id, "comm", text, sizeof text) || !*text)
        return false;
    g_strlcpy(ret, text, strlen(text));
    return true;
}

static bool read_schedstat(struct task_id id, int *fd, struct task_counters *ret) {
    char path[PATH_SIZE];
    char text[80] = "";
    char *at = text;
    if (*fd < 0)
        *fd = open(path_of(id, "schedstat", path), O_RDONLY | O_CLOEXEC);
    if (*fd < 0 || pread(*fd, text, sizeof text - 1, 0) <= 0)
        return false;
    ret->running_ns = strtoull(at, &at, 10);
    ret->runnable_ns = strtoull(at, &at, 10);
    ret->turns = strtoull(at, &at, 10);
    return true;
}

/* A kernel without CONFIG_SCHED_INFO has no such file, and some have one full of zeros. */
static bool has_schedstat(void) {
    struct task_id id = {(uint32_t)getpid(), (uint32_t)gettid()};
    struct task_counters own;
    AUTO_FD fd = -1;
    return read_schedstat(id, &fd, &own) && own.turns > 0;
}

bool task_read_counters(struct task_id id, struct task_counters *ret) {
    AUTO_FD fd = -1;
    return task_reread_counters(id, &fd, ret);
}

bool task_reread_counters(struct task_id id, int *fd, struct task_counters *ret) {
    bool is_read = read_schedstat(id, fd, ret);
    if ((is_read && ret->turns > 0) || has_schedstat())
        return is_read;
    struct task_stat stat;
    struct task_status status;
    if (!task_read_stat(id, &stat) || !task_read_status(id, &status))
        return false;
    *ret = (struct task_counters){stat.user_ns + stat.system_ns, UINT64_MAX, status.switches};
    return true;
}
