/* What the programs remember: about each watched thread, and about the watches. */
#pragma once

#include "capture/bpf/kernel/types.h"
#include "capture/bpf/shared.h"
#include "capture/detail.h"
#include "capture/plan.h"
#include "contract/record.h"

/* Where a thread waits for events when it has nothing to do. */
struct loop_state {
    uint64_t begin_ns; /* of the turn; 0 while idle or not yet trusted */
    uint64_t site_sp;  /* the shallowest stack pointer seen there */
    uint64_t last_sp;  /* of the last idle call */
    int32_t site_fd;   /* -1 for poll and select */
    uint8_t repeats;
    uint8_t nested_calls;
    bool call_is_idle; /* the last event wait that it entered */
};

struct call_state {
    uint64_t begin_ns; /* 0 while no call is open */
    uint64_t seen_ns;  /* when it was last known to be open */
    uint64_t sp;       /* once it has returned; 0 for a USDT span */
    uint64_t return_address;
    uint8_t counter;
    bool return_is_probed;
};

struct thread_state {
    uint32_t pid;
    uint32_t tid;
    uint32_t generation; /* of the two copies below */
    uint16_t board_slot; /* counted from 1; 0 for none */
    uint8_t wait_state;
    bool was_throttled;
    struct process_rules rules;
    struct thread_plan plan;

    uint64_t on_ns;
    uint64_t off_ns; /* 0 while on a CPU */
    uint64_t wake_ns;
    uint64_t stolen_ns; /* on a CPU, its steal clock at on_ns; off it, how far that advanced */
    uint32_t throttle_queue;
    uint32_t throttle_clock;
    uint32_t lock_owner;
    uint32_t unstacked_ns; /* time in short waits since one carried stacks */
    uint64_t recorded_ns;  /* when a WAIT was last written */
    uint64_t stack_top;    /* 0 unless its creation was seen */

    uint64_t oldest_begin_ns; /* of its open spans as it left the CPU; 0 for none */
    uint64_t span_written_ns;
    uint64_t noticed_ns;
    uint64_t busy_since_ns;
    uint64_t busy_ran_ns;
    bool was_paused; /* as it last ran */
    bool runs_spans; /* which puts it in focus */
    struct loop_state loop;
    struct call_state calls[PROBES_PER_PROCESS];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread_state);
} thread_states SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, PROCESSES_MAX);
    __type(key, uint32_t);
    __type(value, struct process_plan);
} process_plans SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, PLANNED_THREADS_MAX);
    __type(key, struct thread_key);
    __type(value, struct thread_plan);
} thread_plans SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct cpu_account);
} accounts SEC(".maps");

const volatile uint32_t pid_namespace = INITIAL_PID_NAMESPACE;

/* Set by the daemon. It changes the generation after each change of a plan. */
uint32_t generation;
uint32_t detail;
uint32_t period_ns;

/* Set by both sides. */
uint64_t armed_watches;
uint64_t armed_until_ns;

INLINE bool is_armed(const struct thread_state *thread, uint64_t now_ns) {
    return now_ns < armed_until_ns && (armed_watches & thread->rules.watches);
}

/* The next tick renews it if there is still a reason. */
INLINE void arm(uint64_t watches, uint64_t now_ns) {
    uint64_t until_ns = now_ns + 3ULL * period_ns;
    armed_watches = now_ns < armed_until_ns ? armed_watches | watches : watches;
    if (until_ns > armed_until_ns)
        armed_until_ns = until_ns;
}

INLINE bool is_in_focus(const struct thread_state *thread) {
    return thread->runs_spans || (thread->plan.flags & (PLAN_FOCUS | PLAN_CHOSEN));
}

INLINE bool is_selected(const struct thread_state *thread) {
    return !(thread->rules.flags & PROCESS_CHOSEN_ONLY) || (thread->plan.flags & PLAN_CHOSEN);
}

/* When a span of this kind is late; 0 if this thread does not time them. */
INLINE uint64_t late_ns(const struct thread_state *thread, enum trigger_kind kind) {
    return is_selected(thread) ? thread->rules.late_us[kind] * 1000ULL : 0;
}

VERIFIED_ONCE int refresh_plans(struct thread_state *thread) {
    if (!thread)
        return 0;
    thread->generation = generation;

    struct thread_key key = {.pid = thread->pid, .tid = thread->tid};
    const struct process_plan *process = bpf_map_lookup_elem(&process_plans, &key.pid);
    const struct thread_plan *plan = bpf_map_lookup_elem(&thread_plans, &key);
    if (process)
        thread->rules = process->rules;
    else
        thread->rules = (struct process_rules){0};
    if (plan)
        thread->plan = *plan;
    else
        thread->plan = (struct thread_plan){0};
    return 0;
}

/* NULL for a task that was never watched. One that no longer is has no watches. */
INLINE struct thread_state *state_of(struct task_struct *task) {
    /* Most tasks have no storage at all, and this spares them the call. */
    if (!task->bpf_storage)
        return NULL;
    struct thread_state *thread = bpf_task_storage_get(&thread_states, task, NULL, 0);
    if (thread && thread->generation != generation)
        refresh_plans(thread);
    return thread;
}

INLINE struct thread_state *watched_state_of(struct task_struct *task) {
    struct thread_state *thread = state_of(task);
    return thread && thread->rules.watches ? thread : NULL;
}

INLINE struct cpu_account *this_account(void) {
    uint32_t zero = 0;
    return bpf_map_lookup_elem(&accounts, &zero);
}

/* Times one run in sixteen, picked by a hash of its start, and counts it sixteen times. */
INLINE void account_since(uint64_t start_ns) {
    if ((start_ns * 0x9E3779B97F4A7C15ULL) >> 60)
        return;
    struct cpu_account *account = this_account();
    if (account)
        account->spent_ns += 16 * (bpf_ktime_get_ns() - start_ns);
}
