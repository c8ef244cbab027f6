#include "explain/kernel_names.h"

#include <string.h>

/* The hook, its dispatchers and the helper that walks the stack are never deeper than this. */
#define TRACING_FRAMES_MAX 10

/* Each word is a prefix, which also covers suffixes such as ".isra.0". Inlining differs between
 * builds, so most entries name several functions of one path. */
static const struct {
    enum kernel_hint hint;
    const char *prefixes;
} patterns[] = {
    {HINT_TRACING,
     "bpf_prog_ bpf_trace_run __bpf_trace_ bpf_get_stack __bpf_get_stack __traceiter_ "
     "__probestub_ __trace_set_ trace_call_bpf kprobe_ perf_trace_"},
    {HINT_PLUMBING,
     "__schedule schedule io_schedule preempt_schedule finish_task_switch "
     "__switch_to context_switch wait_for_completion __wait_for_common wait_for_common wait_woken "
     "bit_wait __wait_on_bit out_of_line_wait_on_bit __cond_resched _raw_"},
    {HINT_INTERRUPT, "asm_sysvec_ sysvec_ __sysvec_ fred_sysvec_ fred_extint asm_common_interrupt "
                     "common_interrupt asm_exc_nmi el1h_64_irq el0t_64_irq el1_interrupt "
                     "el0_interrupt gic_handle_irq hrtimer_interrupt irq_exit __irq_exit_rcu "
                     "handle_irq_event __handle_irq_event run_ksoftirqd run_ktimerd irq_thread "
                     "flush_smp_call_function_queue xen_pv_evtchn_do_upcall"},
    {HINT_SOFTIRQ, "__do_softirq handle_softirqs __softirqentry_text_start net_rx_action "
                   "run_timer_softirq blk_done_softirq tasklet_action rcu_core"},
    {HINT_OWN_SOFTIRQ, "__local_bh_enable_ip netif_rx __dev_queue_xmit"},
    {HINT_LOOPBACK, "process_backlog"},
    {HINT_RETURNING, "exit_to_user_mode irqentry_exit arch_do_signal_or_restart get_signal "
                     "do_notify_resume"},
    {HINT_TIMER, "hrtimer_wakeup __hrtimer_run_queues process_timeout timerfd_tmrproc"},
    {HINT_CHILD_EXIT, "do_notify_parent"},
    {HINT_STOP, "do_signal_stop ptrace_stop do_freezer_trap __refrigerator"},
    {HINT_THROTTLE, "throttle_cfs_rq_work"},
    {HINT_RECLAIM, "try_to_free_pages do_try_to_free_pages try_to_free_mem_cgroup_pages "
                   "shrink_node shrink_lruvec reclaim_throttle throttle_direct_reclaim "
                   "mem_cgroup_handle_over_high __mem_cgroup_handle_over_high reclaim_high "
                   "try_to_compact_pages compact_zone __alloc_pages_direct_ node_reclaim "
                   "mem_cgroup_oom out_of_memory"},
    {HINT_FAULT, "asm_exc_page_fault exc_page_fault do_user_addr_fault handle_mm_fault "
                 "__handle_mm_fault do_page_fault do_mem_abort handle_userfault filemap_fault "
                 "do_swap_page"},
    {HINT_KERNEL_LOCK, "rwsem_down_ rwsem_optimistic_spin rwsem_spin_on_owner down_read down_write "
                       "__down __mutex_lock mutex_lock mutex_spin_on_owner osq_lock "
                       "percpu_rwsem_wait percpu_down_ __percpu_down_ __vma_start_write "
                       "__vma_enter_locked __vma_start_exclude_readers __lock_sock "
                       "native_queued_spin_lock_slowpath __pv_queued_spin_lock_slowpath "
                       "queued_spin_lock_slowpath"},
    {HINT_KERNEL_LOCK | HINT_RCU, "synchronize_rcu __wait_rcu_gp synchronize_srcu "
                                  "__synchronize_srcu rcu_barrier exp_funnel_lock"},
    {HINT_MEMORY_MAP, "lock_mm_and_find_vma do_user_addr_fault do_page_fault vm_mmap_pgoff "
                      "__vm_munmap do_mprotect_pkey do_madvise madvise_lock dup_mm __do_sys_brk "
                      "__do_sys_mremap do_mremap mmap_read_lock mmap_write_lock __mm_populate"},
    {HINT_IOCTL, "__x64_sys_ioctl __arm64_sys_ioctl __se_sys_ioctl __do_sys_ioctl drm_ioctl"},
    {HINT_FUTEX, "futex_wait __futex_wait futex_do_wait futex_lock_pi do_futex"},
    {HINT_FILE_LOCK, "locks_lock_inode_wait flock_lock_inode fcntl_setlk do_lock_file_wait "
                     "__do_sys_flock do_semtimedop __do_semtimedop"},
    {HINT_SLEEP, "do_nanosleep hrtimer_nanosleep common_nsleep timerfd_read do_cpu_nanosleep"},
    {HINT_FILE_SYSTEM, "jbd2_ ext4_ xfs_ xlog_ btrfs_ f2fs_ zfs_ zil_ nfs rpc_wait_ p9_ ceph_ "
                       "cifs_ fuse_ request_wait_answer folio_wait_ __folio_lock wait_on_page_ "
                       "filemap_ __wait_on_buffer blk_ blkdev_ submit_bio iomap_ __iomap_ "
                       "balance_dirty_pages wb_wait_for_completion vfs_fsync sync_inodes_sb"},
    {HINT_PIPE, "pipe_read pipe_write anon_pipe_ pipe_wait_ fifo_open wait_for_partner"},
    {HINT_SOCKET, "unix_ __unix_ tcp_ udp_ inet_ __inet_ sk_wait_data sk_stream_wait_ "
                  "__skb_wait_for_more_packets sock_alloc_send_pskb sock_recvmsg sock_sendmsg"},
    {HINT_POLL, "ep_poll do_epoll_ do_poll do_sys_poll do_select core_sys_select do_restart_poll "
                "poll_schedule_timeout io_cqring_wait"},
    {HINT_OTHER_PEER, "eventfd_read n_tty_ tty_read inotify_read signalfd_ do_msgrcv do_msgsnd "
                      "do_mq_timed fuse_dev_"},
    {HINT_CHILD, "do_wait kernel_wait wait_for_vfork_done"},
};

static bool starts_with_one_of(const char *name, const char *prefixes) {
    while (*prefixes) {
        size_t length = strcspn(prefixes, " ");
        if (strncmp(name, prefixes, length) == 0)
            return true;
        prefixes += length + strspn(prefixes + length, " ");
    }
    return false;
}

unsigned kernel_name_hints(const char *name) {
    unsigned hints = *name ? HINT_NAMED : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (starts_with_one_of(name, patterns[i].prefixes))
            hints |= patterns[i].hint;
    return hints;
}

size_t kernel_stack_begin(const struct snapshot *snapshot, const struct record *record) {
    size_t begin = 0;
    for (size_t i = 0; i < TRACING_FRAMES_MAX; i++) {
        const struct kernel_symbol *symbol = snapshot_kernel_frame(snapshot, record, i);
        if (symbol && (kernel_name_hints(symbol->name) & HINT_TRACING))
            begin = i + 1;
    }
    return begin;
}
