/* The few kernel types and constants that the programs use. The loader finds each field in the
 * running kernel, so nothing here depends on the kernel that spiked is built on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "arch/arch.h"

#define TASK_RUNNING 0x0
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define JOBCTL_TRAP_FREEZE (1UL << 23)
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_stack;
};

struct rq {
    uint64_t clock_task;
    uint64_t prev_steal_time_rq;
};

struct cfs_rq {
    struct rq *rq;
    int throttle_count;
    uint64_t throttled_clock_pelt_time;
};

struct sched_entity {
    uint64_t exec_start;
    struct cfs_rq *cfs_rq;
};

struct kernfs_node {
    const char *name;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct bpf_local_storage;

struct task_struct {
    unsigned int __state;
    unsigned int flags;
    int pid;
    int tgid;
    char comm[16];
    unsigned long jobctl;
    unsigned in_iowait : 1;
    unsigned in_memstall : 1;
    bool throttled;
    struct sched_entity se;
    struct mm_struct *mm;
    struct pid *thread_pid;
    struct task_struct *group_leader;
    struct css_set *cgroups;
    unsigned long sas_ss_sp;
    unsigned long sas_ss_size;
    struct bpf_local_storage *bpf_storage;
    struct thread_struct thread;
};

struct seq_file;

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

/* A function that is not static is verified once, however many paths call it. */
#define VERIFIED_ONCE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))
#define ATOMIC_ADD(pointer, amount) ((void)__sync_fetch_and_add(pointer, amount))
#define FRESH(variable) (*(volatile typeof(variable) *)&(variable))
