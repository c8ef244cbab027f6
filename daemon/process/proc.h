/* What /proc says about a process. `folder` is its open /proc/PID, which can never come to mean
 * another process. All of it is safe on any thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "contract/record.h"

/* The descriptor, or -1 with errno set. */
int proc_open(uint32_t pid);

/* The folder of any thread that is alive: once the first has exited, its folder shows no memory,
 * files or root. -1 if there is none. */
int proc_open_live_thread(int folder);

struct proc_identity {
    char name[TASK_NAME_SIZE];
    uint32_t pid; /* differs from the one asked for if that was a thread's */
    uint32_t parent_pid;
    uint32_t inner_pid;
    uid_t user;
    bool is_kernel_thread;
    bool is_zombie; /* every thread has exited */
    uint64_t start_ticks;
    uint64_t pid_namespace; /* 0 if it may not be read, like the next */
    uint64_t mount_namespace;
    int64_t clock_offset_ns; /* its CLOCK_MONOTONIC less ours */
};

/* False if the process is gone. */
bool proc_read_identity(int folder, struct proc_identity *ret);

/* In the text of `status`: number `index` on the line that starts with `key`, or the last one if
 * there are fewer. */
uint32_t proc_status_number(const char *status, const char *key, unsigned index);

/* 0 if the process is gone. */
uint32_t proc_parent_of(uint32_t pid);

/* Its name alone, cheaply. */
bool proc_read_name(int folder, char ret[TASK_NAME_SIZE]);

/* The path of its executable, without " (deleted)", or NULL. */
char *proc_read_exe(int folder);

/* Its cgroup in each hierarchy, or NULL. */
GStrv proc_read_cgroups(int folder);

/* Calls `visit` for each mapping, with its permissions such as "r-xp". Takes the process's memory
 * lock for each few lines. False with errno set. */
bool proc_read_maps(int folder,
                    void (*visit)(void *user, const struct record_mapping *mapping,
                                  const char *permissions),
                    void *user);

/* Cuts " (deleted)" off the end. */
void proc_trim_deleted(char *path);
