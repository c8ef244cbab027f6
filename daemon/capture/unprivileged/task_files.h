/* The small files in /proc/PID/task/TID. None takes the process's memory lock, and
 * all of it is safe on any thread. A reader returns false if the thread is gone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "contract/record.h"

struct task_id {
    uint32_t pid;
    uint32_t tid;
};

/* As much of a file as fits, with a NUL. False with errno set. */
bool task_read(struct task_id id, const char *file, char *text, size_t size);

struct task_counters {
    uint64_t running_ns;
    uint64_t runnable_ns; /* UINT64_MAX if the kernel does not count it */
    uint64_t turns;       /* stays the same for as long as one wait lasts */
};

bool task_read_counters(struct task_id id, struct task_counters *ret);

/* The same for frequent reads. `*fd` starts as -1, and is the caller's to close. */
bool task_reread_counters(struct task_id id, int *fd, struct task_counters *ret);

/* Where exec put things. All zero in the middle of an exec. */
struct program_layout {
    uint64_t code_start;
    uint64_t stack_top;
    uint64_t environment_end;
    uint64_t is_inherited; /* the process was forked, and has not called exec */
};

struct task_stat {
    char name[TASK_NAME_SIZE];
    char state; /* as ps shows it */
    uint32_t threads;
    uint64_t user_ns; /* these two advance by whole ticks of 10 ms */
    uint64_t system_ns;
    uint64_t start_ticks;
    struct program_layout layout;
};

bool task_read_stat(struct task_id id, struct task_stat *ret);

static inline bool task_has_ended(const struct task_stat *stat) {
    return stat->state == 'Z' || stat->state == 'X';
}

/* Tells an exit from other failures to read, such as a lack of descriptors. */
bool task_is_gone(struct task_id id);

struct task_status {
    char name[TASK_NAME_SIZE];
    bool has_ended;
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t inner_tid;
    uint64_t switches;
    uint64_t code_kb;   /* executable mappings */
    uint64_t shared_kb; /* shared memory that it has touched */
};

bool task_read_name(struct task_id id, char ret[TASK_NAME_SIZE]);

/* If the process is not known, the thread's own id serves as `id.pid`. */
bool task_read_status(struct task_id id, struct task_status *ret);
