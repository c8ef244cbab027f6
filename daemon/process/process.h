/* A watched process and its threads. Event loop only. */
#pragma once

#include "capture/plan.h"
#include "process/mappings.h"
#include "process/marker_reader.h"
#include "process/proc.h"

struct thread {
    uint32_t tid;
    uint32_t inner_tid;
    uint32_t parent_pid; /* 0 unless its creation was seen */
    bool is_in_focus;
    char name[TASK_NAME_SIZE];
    char *marker_name; /* or NULL */
    uint64_t known_since_ns;
    uint64_t exited_ns;    /* 0 while it lives */
    uint64_t confirmed_ns; /* when a record last said that it exists */
    uint64_t late_seen_ns; /* when it last ran a span with the plan's threshold */
    uint64_t chosen_by;    /* the watches whose --thread matches it */
    /* Where its marker slot keeps these, in the process; 0 without one. */
    uint64_t frame_begin_address;
    uint64_t task_begin_address;
    struct thread_plan plan; /* as the capture source has it */
};

struct process {
    uint32_t pid;
    int folder; /* in /proc; -1 if it was gone before it was seen */
    struct proc_identity identity;
    uint64_t since_ns;  /* earlier records with this pid are another process's */
    uint64_t exited_ns; /* 0 while it lives */
    uint64_t watches;
    struct process_plan plan; /* as the capture source has it */

    GHashTable *threads;    /* by tid */
    GHashTable *inner_tids; /* those that see themselves under another id */
    GPtrArray *exited;      /* threads that stay until their last markers are read */
    bool is_surveyed;

    struct mappings mappings;
    bool has_listed_mappings;
    struct held_file *perf_map;
    uint64_t perf_map_sought_ns;
    unsigned programs; /* how often it has replaced its program */

    GPtrArray *channels;  /* struct marker_reader */
    guint stale_channels; /* the first ones, left from before an exec */
    bool wants_search;
    bool is_searching;
    uint64_t next_search_ns;

    unsigned pending_jobs; /* surveys and fetches */
    int access_failure;    /* the errno value if its mappings may not be read */

    /* Where the modules of --module and --exclude-module are, as of these `changes`. */
    struct address_set *kept_code;
    struct address_set *excluded_code;
    uint64_t filter_changes;
    uint64_t filter_watch_ns; /* when the watch they are for began */
};

/* Takes `folder`. */
struct process *process_new(uint32_t pid, int folder, const struct proc_identity *identity,
                            uint64_t since_ns);
struct process *process_ref(struct process *process);
void process_unref(struct process *process);

static inline struct process *process_find(GHashTable *processes, uint32_t pid) {
    return g_hash_table_lookup(processes, GUINT_TO_POINTER(pid));
}

struct thread *process_thread(const struct process *process, uint32_t tid);
struct thread *process_thread_by_inner_id(const struct process *process, uint32_t inner_tid);

/* Adds the thread, or updates it. */
struct thread *process_note_thread(struct process *process, const struct record_thread *record);
void process_note_exit(struct process *process, struct thread *thread, uint64_t time_ns);

/* Drops the threads that had exited by `read_until_ns`. The others may have markers yet to be
 * read. */
void process_reap_threads(struct process *process, uint64_t read_until_ns);

/* What the marker API called it, else what the kernel does. */
const char *thread_name(const struct thread *thread);
struct record_thread thread_record(const struct process *process, const struct thread *thread);

/* Of its newest channel; all zero without one. */
struct marker_facts process_marker_facts(const struct process *process);
