#include "process/process.h"

#include <string.h>

#include "process/address_set.h"

static void free_thread(gpointer thread) {
    g_free(((struct thread *)thread)->marker_name);
    g_free(thread);
}

struct process *process_new(uint32_t pid, int folder, const struct proc_identity *identity,
                            uint64_t since_ns) {
    struct process *process = g_rc_box_new0(struct process);
    process->pid = pid;
    process->folder = folder;
    process->identity = *identity;
    process->since_ns = since_ns;
    process->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    process->inner_tids = g_hash_table_new(NULL, NULL);
    process->exited = g_ptr_array_new();
    process->channels = g_ptr_array_new_with_free_func((GDestroyNotify)marker_reader_free);
    mappings_init(&process->mappings);
    return process;
}

struct process *process_ref(struct process *process) {
    return g_rc_box_acquire(process);
}

static void clear_process(gpointer pointer) {
    struct process *process = pointer;
    fd_close(&process->folder);
    g_hash_table_unref(process->threads);
    g_hash_table_unref(process->inner_tids);
    g_ptr_array_unref(process->exited);
    g_ptr_array_unref(process->channels);
    mappings_clear(&process->mappings);
    held_file_unref(process->perf_map);
    address_set_free(process->kept_code);
    address_set_free(process->excluded_code);
}

void process_unref(struct process *process) {
    if (process)
        g_rc_box_release_full(process, clear_process);
}

struct thread *process_thread(const struct process *process, uint32_t tid) {
    return g_hash_table_lookup(process->threads, GUINT_TO_POINTER(tid));
}

struct thread *process_thread_by_inner_id(const struct process *process, uint32_t inner_tid) {
    struct thread *thread = g_hash_table_lookup(process->inner_tids, GUINT_TO_POINTER(inner_tid));
    if (!thread)
        thread = process_thread(process, inner_tid);
    return thread && thread->inner_tid == inner_tid ? thread : NULL;
}

static void remove_thread(struct process *process, struct thread *thread) {
    gpointer inner_tid = GUINT_TO_POINTER(thread->inner_tid);
    if (g_hash_table_lookup(process->inner_tids, inner_tid) == thread)
        g_hash_table_remove(process->inner_tids, inner_tid);
    g_hash_table_remove(process->threads, GUINT_TO_POINTER(thread->tid));
}

struct thread *process_note_thread(struct process *process, const struct record_thread *record) {
    struct thread *thread = process_thread(process, record->head.tid);
    if (thread && thread->exited_ns) {
        g_ptr_array_remove_fast(process->exited, thread);
        remove_thread(process, thread);
        thread = NULL;
    }
    if (!thread) {
        thread = g_new0(struct thread, 1);
        thread->tid = record->head.tid;
        thread->inner_tid = record->inner_tid;
        thread->parent_pid = record->flags & THREAD_IS_NEW ? record->parent_pid : 0;
        thread->known_since_ns = record->head.time_ns;
        g_hash_table_insert(process->threads, GUINT_TO_POINTER(thread->tid), thread);
        if (thread->inner_tid != thread->tid)
            g_hash_table_insert(process->inner_tids, GUINT_TO_POINTER(thread->inner_tid), thread);
    }
    thread->confirmed_ns = record->head.time_ns;
    g_strlcpy(thread->name, record->name, sizeof thread->name);
    if (thread->tid == process->pid) {
        process->identity.inner_pid = thread->inner_tid;
        memcpy(process->identity.name, thread->name, sizeof thread->name);
    }
    return thread;
}

void process_note_exit(struct process *process, struct thread *thread, uint64_t time_ns) {
    if (thread->exited_ns)
        return;
    thread->exited_ns = time_ns;
    g_ptr_array_add(process->exited, thread);
}

void process_reap_threads(struct process *process, uint64_t read_until_ns) {
    for (guint i = process->exited->len; i-- > 0;) {
        const struct thread *thread = process->exited->pdata[i];
        if (thread->exited_ns <= read_until_ns)
            remove_thread(process, g_ptr_array_steal_index_fast(process->exited, i));
    }
}

const char *thread_name(const struct thread *thread) {
    return thread->marker_name ? thread->marker_name : thread->name;
}

struct record_thread thread_record(const struct process *process, const struct thread *thread) {
    struct record_thread record = {
        .head = {.time_ns = thread->known_since_ns,
                 .size = sizeof record,
                 .type = RECORD_THREAD,
                 .pid = process->pid,
                 .tid = thread->tid},
        .inner_tid = thread->inner_tid,
        .parent_pid = thread->parent_pid,
        .flags = (thread->parent_pid ? THREAD_IS_NEW : 0U) |
                 (thread->is_in_focus ? THREAD_IN_FOCUS : 0U),
    };
    g_strlcpy(record.name, thread_name(thread), sizeof record.name);
    return record;
}

struct marker_facts process_marker_facts(const struct process *process) {
    if (process->channels->len == process->stale_channels)
        return (struct marker_facts){0};
    return marker_reader_facts(process->channels->pdata[process->channels->len - 1]);
}
