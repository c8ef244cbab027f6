/* How the slow thread's own time is judged. */
#include "scene.h"
#include "unit.h"

#define FAULT "handle_mm_fault do_user_addr_fault exc_page_fault asm_exc_page_fault"
#define TIMED_FUTEX .syscall = CALL_FUTEX, .arguments = {0x1000, 137, 0, 0x7000}
#define BLOCKED .state = WAIT_UNINTERRUPTIBLE

struct wait_case {
    const char *cause;
    const char *words;
    struct planted_wait wait;
};

static void check_waits(const struct wait_case *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        AUTO(scene) scene = scene_new();
        struct planted_wait wait = cases[i].wait;
        wait.tid = SLOW;
        wait.on = 990;
        wait.off = 1005;
        wait.wake = 1400;
        wait.user = "libc.so.6!call stall main";
        scene_add_wait(scene, wait);
        const struct verdict *verdict = scene_verdict(scene);
        assert_contains(verdict->summary, cases[i].words);
        assert_string_equal(cause_name(verdict->finding.cause), cases[i].cause);
        assert_int_equal(verdict->finding.ns, MS(395));
        assert_int_equal(verdict->chain->len, 0);
    }
}

static void waits_are_told_by_their_kernel_stacks(G_GNUC_UNUSED void **state) {
    static const struct wait_case cases[] = {
        {"sleep",
         "slept for 395 ms in stall (app.c:7)",
         {.syscall = CALL_RESTART, .kernel = "schedule do_nanosleep"}},
        {"lock",
         "for a lock",
         {.syscall = CALL_RESTART, .kernel = "schedule futex_wait_queue futex_wait"}},
        {"lock", "for a lock", {.syscall = 455, .kernel = "schedule futex_do_wait __futex_wait"}},
        {"lock", "file lock", {.syscall = CALL_FCNTL, .kernel = "schedule fcntl_setlk do_fcntl"}},
        {"disk",
         "for the disk (fdatasync)",
         {BLOCKED, .syscall = CALL_FDATASYNC, .kernel = "schedule jbd2!jbd2_log_wait_commit"}},
        {"disk",
         "disk",
         {.syscall = CALL_READ, .kernel = "schedule request_wait_answer fuse_readpage"}},
        {"disk",
         "disk",
         {BLOCKED, .syscall = CALL_IOCTL, .kernel = "schedule xfs_log_force __x64_sys_ioctl"}},
        {"peer",
         "on a pipe (read)",
         {.syscall = CALL_READ, .kernel = "schedule anon_pipe_read vfs_read"}},
        {"peer",
         "on a socket",
         {.syscall = CALL_READ, .kernel = "wait_woken sk_wait_data tcp_recvmsg"}},
        {"peer",
         "io_uring_enter",
         {.syscall = CALL_IO_URING_ENTER,
          .flags = WAIT_IO,
          .kernel = "io_schedule io_cqring_wait"}},
        {"child",
         "child",
         {BLOCKED, .syscall = CALL_VFORK, .kernel = "wait_for_completion_state kernel_clone"}},
        {"device",
         "(ioctl, driver amdgpu) in stall (app.c:7, app)",
         {.syscall = CALL_IOCTL,
          .flags = WAIT_IO,
          .kernel =
              "schedule_timeout dma_fence_default_wait amdgpu!amdgpu_cs_wait_ioctl drm!drm_ioctl"}},
        {"device",
         "driver nvidia",
         {BLOCKED, .syscall = CALL_IOCTL,
          .kernel = "rwsem_down_write_slowpath down_write nvidia!os_acquire_rwlock_write"}},
        {"page-fault",
         "page faults",
         {BLOCKED, .syscall = NO_SYSCALL, .flags = WAIT_IO,
          .kernel = "io_schedule folio_wait_bit_common filemap_fault " FAULT}},
        {"memory",
         "reclaim",
         {BLOCKED, .syscall = NO_SYSCALL,
          .kernel = "schedule_timeout reclaim_throttle shrink_node " FAULT}},
        {"memory",
         "reclaim",
         {BLOCKED,
          .kernel = "schedule_timeout __mem_cgroup_handle_over_high exit_to_user_mode_loop"}},
        {"kernel-lock",
         "mmap_lock",
         {BLOCKED, .syscall = NO_SYSCALL,
          .kernel = "rwsem_down_read_slowpath down_read_killable lock_mm_and_find_vma " FAULT}},
        {"kernel-lock",
         "RCU",
         {BLOCKED, .syscall = 324, .kernel = "wait_for_completion __wait_rcu_gp synchronize_rcu"}},
        {"preempted",
         "for a CPU",
         {.runnable = true, .kernel = "schedule asm_sysvec_reschedule_ipi"}},
        {"throttled", "CPU limit", {.runnable = true, .flags = WAIT_THROTTLED}},
        {"throttled", "CPU limit", {.runnable = true, .kernel = "schedule throttle_cfs_rq_work"}},
        {"stopped", "by a signal", {.state = WAIT_STOPPED, .syscall = CALL_EPOLL_WAIT}},
        {"stopped", "tracer", {.state = WAIT_TRACED}},
        {"stopped",
         "freezer",
         {.syscall = CALL_FUTEX, .kernel = "schedule get_signal arch_do_signal_or_restart"}},
        {"unknown",
         "at the kernel's novel_wait",
         {BLOCKED, .syscall = CALL_MMAP,
          .kernel = "bpf_prog_1_switch bpf_trace_run4 __schedule novel_wait"}},
    };
    check_waits(cases, G_N_ELEMENTS(cases));
}

static void waits_without_kernel_stacks_are_told_by_their_calls(G_GNUC_UNUSED void **state) {
    static const struct wait_case cases[] = {
        {"sleep", "slept", {.syscall = CALL_CLOCK_NANOSLEEP}},
        {"sleep", "slept", {.syscall = CALL_SELECT, .kernel = "do_select"}},
        {"peer", "(poll)", {.syscall = CALL_POLL, .arguments = {0x1000, 1}}},
        {"peer", "pipe or socket (read)", {.syscall = CALL_READ}},
        {"disk", "(read)", {BLOCKED, .syscall = CALL_READ}},
        {"lock", "lock", {.syscall = CALL_FUTEX}},
        {"lock", "file lock", {.syscall = CALL_FCNTL, .arguments = {3, 7}}},
        {"child", "child", {.syscall = CALL_WAIT4}},
        {"device", "(ioctl)", {.syscall = CALL_IOCTL}},
        {"page-fault", "faults", {BLOCKED, .syscall = NO_SYSCALL}},
        {"kernel-lock", "(munmap)", {BLOCKED, .syscall = CALL_MUNMAP}},
        {"unknown", "no kernel stack", {.syscall = UNKNOWN_SYSCALL}},
        {"unknown", "(pause)", {.syscall = CALL_PAUSE}},
    };
    check_waits(cases, G_N_ELEMENTS(cases));
}

static void running_time_is_told_by_its_samples(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *cause;
        int syscall;
        const char *kernel;
    } cases[] = {
        {"compute", 0, NULL},
        {"kernel", CALL_MUNMAP, "zap_pte_range __vm_munmap"},
        {"kernel", CALL_MMAP, "clear_page_erms handle_mm_fault __mm_populate"},
        {"page-fault", 0, "clear_page_erms " FAULT},
        {"memory", 0, "compact_zone try_to_compact_pages " FAULT},
        {"kernel-lock", CALL_MMAP, "osq_lock rwsem_down_write_slowpath"},
        {"interrupt", 0,
         "ixgbe_poll net_rx_action handle_softirqs asm_common_interrupt shrink_node"},
        {"kernel", 44, "process_backlog __do_softirq __local_bh_enable_ip tcp_sendmsg"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        AUTO(scene) scene = scene_new();
        scene_run(scene, .tid = SLOW, .from = 1000, .to = 1400, .syscall = cases[i].syscall,
                  .kernel = cases[i].kernel, .user = "stall main");
        const struct verdict *verdict = scene_verdict(scene);
        assert_string_equal(cause_name(verdict->finding.cause), cases[i].cause);
        assert_int_equal(verdict->finding.ns, MS(400));
        assert_string_equal(finding_place(&verdict->finding)->function, "stall");
    }
}

static void stolen_time_lies_where_the_ticks_are_missing(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene_run(scene, .tid = SLOW, .from = 500, .to = 1020, .user = "work main");
    scene_run(scene, .tid = SLOW, .from = 1380, .to = 1450, .user = "work main");
    scene_wait(scene, .tid = SLOW, .on = 500, .off = 1450, .wake = 1460, .stolen = 360);
    const struct verdict *verdict = scene_verdict(scene);
    assert_int_equal(verdict->finding.cause, CAUSE_STEAL);
    assert_string_equal(verdict->summary, "lost 360 ms to the hypervisor");
}

static void time_stolen_before_the_spike_is_not_blamed(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene_run(scene, .tid = SLOW, .from = 900, .to = 1450, .user = "work main");
    scene_wait(scene, .tid = SLOW, .on = 100, .off = 1450, .wake = 1460, .stolen = 800);
    assert_int_equal(scene_verdict(scene)->profile->cause_ns[CAUSE_COMPUTE], MS(400));
}

static void a_timed_wait_that_only_ran_out_is_a_sleep(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    for (int i = 0; i < 4; i++)
        scene_wait(scene, .tid = SLOW, .off = 1000 + 100 * i, .wake = 1100 + 100 * i, TIMED_FUTEX,
                   .user = "nap main", .waker = 150, .waker_kernel = BY_TIMER);
    scene_wait(scene, .tid = SLOW, .on = 1400, .off = 1401, .wake = 1450, TIMED_FUTEX,
               .user = "idle main", .waker = 150);
    const struct verdict *verdict = scene_verdict(scene);
    assert_int_equal(verdict->finding.cause, CAUSE_SLEEP);
    assert_int_equal(verdict->chain->len, 0);
}

static void timed_waits_that_end_in_a_wake_up_are_summed_as_a_lock(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene_thread(scene, 102, "cruncher");
    scene_run(scene, .tid = 102, .from = 1000, .to = 1400, .cpu = 1, .user = "crunch start");
    for (int i = 0; i < 65; i++) {
        double at = 1000 + 6 * i;
        scene_wait(scene, .tid = SLOW, .on = at, .off = at + 0.5, .wake = at + 5.5, TIMED_FUTEX,
                   .user = "acquire main", .waker = 150, .waker_kernel = BY_TIMER);
        scene_wait(scene, .tid = SLOW, .on = at + 5.5, .off = at + 5.6, .wake = at + 6, TIMED_FUTEX,
                   .waker = 102);
    }
    assert_string_equal(scene_verdict(scene)->summary,
                        "waited 351 ms (130 waits) for a lock in acquire (app.c:7), woken by "
                        "thread cruncher, which was computing in crunch (app.c:7)");
}

static void the_gil_is_a_lock_however_its_waits_end(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene_wait(scene, .tid = SLOW, .off = 1000, .wake = 1100, TIMED_FUTEX,
               .user = "PyEval_RestoreThread", .waker = 150, .waker_kernel = BY_TIMER);
    scene_wait(scene, .tid = SLOW, .off = 1100, .wake = 1101, .syscall = CALL_CLOCK_NANOSLEEP);
    scene_wait(scene, .tid = SLOW, .off = 1101, .wake = 1399, TIMED_FUTEX,
               .user = "PyEval_RestoreThread", .waker = 150, .waker_kernel = BY_TIMER);
    scene_wait(scene, .tid = SLOW, .off = 1399, .wake = 1400, .syscall = CALL_FUTEX, .waker = 102);
    const struct verdict *verdict = scene_verdict(scene);
    assert_int_equal(verdict->profile->cause_ns[CAUSE_LOCK], MS(399));
    assert_int_equal(link_at(verdict->chain, 0)->blamed_ns, MS(299));
}

/* Of 64 waits for the GIL, the first `seen` end with a wake-up before the thread sleeps again. */
static guint links_after_handovers(int seen) {
    AUTO(scene) scene = scene_new();
    scene_run(scene, .tid = 102, .from = 1000, .to = 1400, .cpu = 1, .user = "crunch start");
    for (int i = 0; i < 64; i++) {
        double at = 1000 + 6.25 * i;
        scene_wait(scene, .tid = SLOW, .on = at, .off = at + 0.1, .wake = at + 5.5, TIMED_FUTEX,
                   .user = "PyEval_RestoreThread", .waker = 150, .waker_kernel = BY_TIMER);
        scene_wait(scene, .tid = SLOW, .on = at + 5.5, .off = at + 5.7, .wake = at + 6.25,
                   .syscall = CALL_CLOCK_NANOSLEEP);
        if (i < seen) {
            struct record_wake *wake =
                scene_record(scene, RECORD_WAKE, sizeof *wake, SLOW, at + 5.6, BY_FUTEX, NULL);
            wake->waker = scene_task(scene, 102, 0);
        }
    }
    const GArray *chain = scene_verdict(scene)->chain;
    if (chain->len > 0)
        assert_int_equal(link_at(chain, 0)->blamed_ns, (uint64_t)seen * MS(5.4));
    return chain->len;
}

static void a_fair_sample_of_handovers_names_the_gils_holder(G_GNUC_UNUSED void **state) {
    assert_int_equal(links_after_handovers(64), 1);
    assert_int_equal(links_after_handovers(6), 1);
    assert_int_equal(links_after_handovers(2), 0);
}

static void the_place_holds_whichever_way_it_is_called(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene_run(scene, .tid = SLOW, .from = 1000, .to = 1210, .user = "digest hash interpreter main");
    scene_run(scene, .tid = SLOW, .from = 1210, .to = 1400, .user = "pad hash compiled main");
    assert_string_equal(finding_place(&scene_verdict(scene)->finding)->function, "hash");
}

static void a_wait_repeated_while_ongoing_counts_once(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene_wait(scene, .tid = SLOW, .off = 1000, .end = 1200, .flags = WAIT_ONGOING,
               .syscall = CALL_FUTEX, .user = "stall main");
    scene_wait(scene, .tid = SLOW, .off = 1000, .wake = 1390, .end = 1400, .syscall = CALL_FUTEX);
    const struct verdict *verdict = scene_verdict(scene);
    assert_int_equal(verdict->finding.waits, 1);
    assert_int_equal(verdict->profile->state_ns[STATE_RUNNABLE], MS(10));
    assert_string_equal(verdict->summary, "waited 390 ms for a lock in stall (app.c:7)");
}

static void time_without_records_is_unknown_and_says_why(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene_run(scene, .tid = SLOW, .from = 1000, .to = 1100, .user = "work main");
    scene->snapshot->info->lost_records = 17;
    const struct verdict *verdict = scene_verdict(scene);
    assert_int_equal(verdict->finding.cause, CAUSE_UNKNOWN);
    assert_null(verdict->finding.stack);
    assert_true(verdict->uncertain);
    assert_contains(verdict->summary, "no record covers 300 ms of it, because records were lost");
}

static void add_tally(struct scene *scene, double at, double running, double runnable) {
    struct record_tally *tally =
        scene_record(scene, RECORD_TALLY, sizeof *tally, SLOW, at, NULL, NULL);
    tally->running_ns = MS(running);
    tally->runnable_ns = runnable < 0 ? UINT64_MAX : MS(runnable);
}

static void counters_split_the_time_even_when_they_lag(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    add_tally(scene, 1000, 50, 10);
    add_tally(scene, 1100, 146, 10);
    add_tally(scene, 1200, 250, 10);
    add_tally(scene, 1300, 300, 10);
    add_tally(scene, 1400, 350, 110);
    const struct verdict *verdict = scene_verdict(scene);
    assert_int_equal(verdict->finding.cause, CAUSE_COMPUTE);
    assert_int_equal(verdict->profile->state_ns[STATE_RUNNING], MS(300));
    assert_int_equal(verdict->profile->state_ns[STATE_RUNNABLE], MS(100));
    assert_contains(verdict->caveats->pdata[0], "no CPU sample");
}

static void counters_without_queue_time_leave_the_rest_unknown(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    add_tally(scene, 1000, 0, -1);
    scene_wait(scene, .tid = SLOW, .off = 1050, .end = 1380, .flags = WAIT_POLLED,
               .syscall = CALL_CLOCK_NANOSLEEP);
    add_tally(scene, 1400, 7, -1);
    const struct verdict *verdict = scene_verdict(scene);
    assert_int_equal(verdict->finding.cause, CAUSE_SLEEP);
    assert_in_range(verdict->profile->state_ns[STATE_UNKNOWN], MS(63), MS(63) + 2);
}

static void the_cause_is_that_of_the_excess(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene->snapshot->info->threshold_ns = MS(300);
    for (int at = 100; at <= 1000; at += 300) {
        scene_run(scene, .tid = SLOW, .from = at, .to = at + 250, .user = "mix main");
        scene_span(scene, TRIGGER_TASK, "audio", at, at + 250);
        scene_span(scene, TRIGGER_FRAME, "render", at, at + (at == 1000 ? 400 : 250));
    }
    scene_wait(scene, .tid = SLOW, .off = 1250, .wake = 1400, .syscall = CALL_FDATASYNC,
               .user = "libc.so.6!fdatasync save main");
    scene_span(scene, TRIGGER_TASK, "autosave", 1260, 1300);
    scene_span(scene, TRIGGER_TASK, "autosave", 1250, 1400);

    const struct verdict *verdict = scene_verdict(scene);
    assert_int_equal(verdict->finding.cause, CAUSE_DISK);
    assert_int_equal(verdict->ordinary_frames, 3);
    assert_int_equal(verdict->functions->len, 1);
    assert_string_equal(g_array_index(verdict->functions, struct difference, 0).name, "save");
    assert_int_equal(verdict->tasks->len, 1);
    assert_int_equal(g_array_index(verdict->tasks, struct difference, 0).spike_ns, MS(150));
}

static void a_function_with_many_leaves_outweighs_one_frequent_stack(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene_run(scene, .tid = SLOW, .from = 1000, .to = 1100, .user = "mix main");
    for (int i = 0; i < 5; i++) {
        g_autofree char *stack = g_strdup_printf("step%d rebuild main", i);
        scene_run(scene, .tid = SLOW, .from = 1100 + 60 * i, .to = 1160 + 60 * i, .user = stack);
    }
    assert_string_equal(scene_verdict(scene)->summary,
                        "computed for 400 ms, mostly in rebuild (app.c:7)");
}

static void a_place_that_holds_little_of_the_time_is_told_as_such(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene_run(scene, .tid = SLOW, .from = 1000, .to = 1160, .user = "mix");
    scene_run(scene, .tid = SLOW, .from = 1160, .to = 1280, .user = "decode");
    scene_run(scene, .tid = SLOW, .from = 1280, .to = 1400, .user = "draw");
    assert_string_equal(scene_verdict(scene)->summary,
                        "computed for 400 ms, partly in mix (app.c:7)");
}

static char *signature_of(const char *stack, double until) {
    AUTO(scene) scene = scene_new();
    scene_run(scene, .tid = SLOW, .from = 1000, .to = until, .user = stack);
    scene_wait(scene, .tid = SLOW, .off = until, .end = 1400, .runnable = true, .predecessor = 500);
    return g_strdup(scene_verdict(scene)->signature);
}

static void the_signature_follows_the_problem_and_not_its_noise(G_GNUC_UNUSED void **state) {
    g_autofree char *first = signature_of("rebuild draw main", 1390);
    g_autofree char *repeat = signature_of("libc.so.6!memcpy rebuild draw main", 1280);
    g_autofree char *other = signature_of("rebuild load main", 1390);
    assert_string_equal(first, repeat);
    assert_string_not_equal(first, other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_are_told_by_their_kernel_stacks),
        cmocka_unit_test(waits_without_kernel_stacks_are_told_by_their_calls),
        cmocka_unit_test(running_time_is_told_by_its_samples),
        cmocka_unit_test(stolen_time_lies_where_the_ticks_are_missing),
        cmocka_unit_test(time_stolen_before_the_spike_is_not_blamed),
        cmocka_unit_test(a_timed_wait_that_only_ran_out_is_a_sleep),
        cmocka_unit_test(timed_waits_that_end_in_a_wake_up_are_summed_as_a_lock),
        cmocka_unit_test(the_gil_is_a_lock_however_its_waits_end),
        cmocka_unit_test(a_fair_sample_of_handovers_names_the_gils_holder),
        cmocka_unit_test(the_place_holds_whichever_way_it_is_called),
        cmocka_unit_test(a_wait_repeated_while_ongoing_counts_once),
        cmocka_unit_test(time_without_records_is_unknown_and_says_why),
        cmocka_unit_test(counters_split_the_time_even_when_they_lag),
        cmocka_unit_test(counters_without_queue_time_leave_the_rest_unknown),
        cmocka_unit_test(the_cause_is_that_of_the_excess),
        cmocka_unit_test(a_function_with_many_leaves_outweighs_one_frequent_stack),
        cmocka_unit_test(a_place_that_holds_little_of_the_time_is_told_as_such),
        cmocka_unit_test(the_signature_follows_the_problem_and_not_its_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
