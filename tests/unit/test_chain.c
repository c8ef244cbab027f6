/* Who is blamed, and who is not. */
#include <signal.h>

#include "render/verdict_json.h"
#include "scene.h"
#include "unit.h"

#define MUTEX(address, holder) \
    .syscall = CALL_FUTEX, .arguments = {(address), 128, 2}, .owner = (holder)
#define WHOLE_SPIKE .off = 1000, .wake = 1400
#define LOOPBACK \
    "try_to_wake_up sock_def_readable tcp_v4_rcv process_backlog net_rx_action handle_softirqs "

static struct scene *scene_with_threads(void) {
    struct scene *scene = scene_new();
    scene_thread(scene, 102, "b");
    scene_thread(scene, 103, "c");
    scene_thread(scene, 104, "d");
    return scene;
}

static void assert_link(const struct verdict *verdict, guint index, uint32_t tid,
                        enum relation relation, enum cause cause) {
    assert_true(index < verdict->chain->len);
    assert_int_equal(link_at(verdict->chain, index)->tid, tid);
    assert_int_equal(link_at(verdict->chain, index)->relation, relation);
    assert_int_equal(link_at(verdict->chain, index)->finding.cause, cause);
}

static void a_holder_that_waits_for_the_disk_ends_the_chain(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_with_threads();
    scene_wait(scene, .tid = SLOW, WHOLE_SPIKE, MUTEX(0x1000, 102), .waker = 102,
               .user = "get main");
    scene_wait(scene, .tid = 102, .off = 200, .wake = 1398, .syscall = CALL_FDATASYNC,
               .user = "flush", .waker = 500, .waker_flags = TASK_IS_KERNEL);
    const struct verdict *verdict = scene_verdict(scene);
    assert_string_equal(verdict->summary,
                        "waited 400 ms for a lock in get (app.c:7), released by thread b, which "
                        "was waiting for the disk (fdatasync) in flush (app.c:7)");
    assert_int_equal(link_at(verdict->chain, 0)->finding.ns, MS(398));
}

static void the_chain_crosses_hops_and_processes(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_with_threads();
    scene_thread(scene, 200, "server");
    scene_wait(scene, .tid = SLOW, WHOLE_SPIKE, MUTEX(0x1000, 102), .waker = 102);
    scene_wait(scene, .tid = 102, .off = 990, .wake = 1399, MUTEX(0x2000, 103), .waker = 103);
    scene_wait(scene, .tid = 103, .off = 980, .wake = 1398, .syscall = CALL_READ, .waker = 200,
               .waker_kernel = LOOPBACK "__local_bh_enable_ip tcp_sendmsg");
    scene_run(scene, .tid = 200, .from = 980, .to = 1398, .user = "query");
    const struct verdict *verdict = scene_verdict(scene);
    assert_link(verdict, 0, 102, RELATION_RELEASED, CAUSE_LOCK);
    assert_link(verdict, 1, 103, RELATION_RELEASED, CAUSE_PEER);
    assert_link(verdict, 2, 200, RELATION_WOKE, CAUSE_COMPUTE);
    assert_contains(verdict->summary, "woken by server[200], which was computing in query");
}

static void in_a_convoy_the_long_holder_is_blamed_and_not_the_last(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_with_threads();
    scene_run(scene, .tid = 102, .from = 990, .to = 1380, .user = "hoard");
    scene_wait(scene, .tid = 103, .off = 995, .wake = 1380, .end = 1381, MUTEX(0x1000, 102),
               .waker = 102);
    /* This one slept through it all, and took the lock without waiting. */
    scene_wait(scene, .tid = 104, .off = 500, .wake = 1380, .syscall = CALL_CLOCK_NANOSLEEP);
    scene_wait(scene, .tid = SLOW, WHOLE_SPIKE, MUTEX(0x1000, 102), .waker = 104);
    const struct verdict *verdict = scene_verdict(scene);
    assert_int_equal(verdict->chain->len, 1);
    assert_link(verdict, 0, 102, RELATION_RELEASED, CAUSE_COMPUTE);
    assert_int_equal(link_at(verdict->chain, 0)->rivals, 1);
}

static void a_preempted_holder_leads_to_whoever_had_its_cpu(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_with_threads();
    scene_wait(scene, .tid = SLOW, WHOLE_SPIKE, MUTEX(0x1000, 102), .waker = 102);
    scene_wait(scene, .tid = 102, .off = 999, .end = 1399, .runnable = true, .cpu = 1,
               .predecessor = 600);
    scene_run(scene, .tid = 103, .from = 1000, .to = 1400, .cpu = 0, .user = "elsewhere");
    for (int at = 1002; at < 1396; at += 2) {
        struct record_occupant *tick =
            scene_record(scene, RECORD_OCCUPANT, sizeof *tick, 0, at, NULL, NULL);
        tick->head.cpu = 1;
        tick->period_ns = MS(2);
        tick->task = scene_task(scene, 500, 0);
    }
    const struct verdict *verdict = scene_verdict(scene);
    assert_link(verdict, 0, 102, RELATION_RELEASED, CAUSE_PREEMPTED);
    assert_link(verdict, 1, 500, RELATION_PREEMPTED, CAUSE_COMPUTE);
}

static void a_bystander_is_never_blamed(G_GNUC_UNUSED void **state) {
    static const char *const stacks[] = {
        BY_TIMER " do_syscall_64",
        LOOPBACK "__irq_exit_rcu asm_common_interrupt __local_bh_enable_ip",
        LOOPBACK "run_ksoftirqd",
        LOOPBACK, /* cut before it tells */
        "try_to_wake_up e1000_clean net_rx_action __do_softirq __local_bh_enable_ip tcp_sendmsg",
        "try_to_wake_up vring_interrupt el1h_64_irq",
        "! !",
        "",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(stacks); i++) {
        AUTO(scene) scene = scene_with_threads();
        scene_run(scene, .tid = 102, .from = 1000, .to = 1400, .user = "innocent");
        scene_wait(scene, .tid = SLOW, WHOLE_SPIKE, .syscall = CALL_READ, .waker = 102,
                   .waker_kernel = stacks[i]);
        assert_int_equal(scene_verdict(scene)->chain->len, 0);
    }
}

static void a_child_that_is_killed_after_an_interrupt_is_no_bystander(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene_wait(scene, .tid = SLOW, WHOLE_SPIKE, .syscall = CALL_WAIT4, .waker = 500,
               .waker_kernel = "do_notify_parent do_exit get_signal asm_sysvec_reschedule_ipi");
    const struct verdict *verdict = scene_verdict(scene);
    assert_link(verdict, 0, 500, RELATION_CHILD, CAUSE_UNKNOWN);
    assert_contains(verdict->caveats->pdata[0], "Process 500 (stranger) is not watched");
}

static void one_short_wake_up_among_timeouts_blames_nobody(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_with_threads();
    scene_wait(scene, .tid = SLOW, .off = 1000, .wake = 1005, .syscall = CALL_EPOLL_WAIT,
               .waker = 102);
    scene_wait(scene, .tid = SLOW, .off = 1005, .wake = 1400, .syscall = CALL_EPOLL_WAIT,
               .waker = 103, .waker_kernel = BY_TIMER);
    const struct verdict *verdict = scene_verdict(scene);
    assert_int_equal(verdict->chain->len, 0);
    assert_contains(verdict->summary, "until it timed out");
}

static void a_stop_is_put_down_to_its_sender_and_not_to_who_resumed(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    struct record_signal *signal =
        scene_record(scene, RECORD_SIGNAL, sizeof *signal, HOST, 999, NULL, NULL);
    signal->signal = SIGSTOP;
    signal->sender = scene_task(scene, 500, 0);
    scene_wait(scene, .tid = SLOW, WHOLE_SPIKE, .state = WAIT_STOPPED, .waker = 600);
    assert_string_equal(scene_verdict(scene)->summary,
                        "was stopped for 400 ms by a signal, sent by stranger[500]");
}

static void polled_waits_name_nobody_without_proof(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_with_threads();
    scene_run(scene, .tid = 102, .from = 1000, .to = 1400, .user = "suspicious");
    scene_wait(scene, .tid = SLOW, .off = 1000, .end = 1400, .flags = WAIT_POLLED,
               .syscall = CALL_FUTEX);
    assert_int_equal(scene_verdict(scene)->chain->len, 0);
}

static void add_endless_wait(struct scene *scene, uint32_t tid, double from, uint32_t holder) {
    scene->snapshot->info->ongoing = true;
    scene_wait(scene, .tid = tid, .off = from, .end = 1400, .flags = WAIT_ONGOING,
               MUTEX(holder * 64, holder), .user = "grab");
}

static void a_hang_names_the_holder(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_with_threads();
    add_endless_wait(scene, SLOW, 1000, 102);
    scene_wait(scene, .tid = 102, .off = 10, .end = 1400, .flags = WAIT_ONGOING,
               .syscall = CALL_READ);
    const struct verdict *verdict = scene_verdict(scene);
    assert_link(verdict, 0, 102, RELATION_HOLDS, CAUSE_PEER);
    assert_int_equal(verdict->deadlock_tid, 0);
    assert_contains(verdict->summary, "held by thread b, which is waiting");
}

static void
a_deadlock_reports_its_cycle_without_those_who_queue_behind_it(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_with_threads();
    scene_run(scene, .tid = SLOW, .from = 1000, .to = 1300, .user = "work");
    add_endless_wait(scene, SLOW, 1300, 102);
    add_endless_wait(scene, 102, 1390, 103);
    add_endless_wait(scene, 103, 20, 102);
    const struct verdict *verdict = scene_verdict(scene);
    assert_int_equal(verdict->finding.cause, CAUSE_LOCK);
    g_autoptr(json_object) json = verdict_to_json(verdict);
    assert_string_equal(json_compact(json_get(json, "deadlock", json_type_array)), "[102,103]");
}

static void a_thread_can_deadlock_on_itself(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    add_endless_wait(scene, SLOW, 1000, SLOW);
    assert_contains(scene_verdict(scene)->summary, "held by thread frames itself");
}

static void a_dump_finds_a_deadlock_among_any_threads(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_with_threads();
    scene->snapshot->info->trigger = TRIGGER_DUMP;
    add_endless_wait(scene, 103, 500, 104);
    add_endless_wait(scene, 104, 600, 103);
    assert_contains(scene_verdict(scene)->summary, "deadlock: thread c");
}

static void owners_are_found_by_their_ids_in_the_container(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    struct record_thread *thread =
        scene_record(scene, RECORD_THREAD, sizeof *thread, 150, 0, NULL, NULL);
    thread->inner_tid = 7;
    add_endless_wait(scene, SLOW, 1000, 7);
    assert_link(scene_verdict(scene), 0, 150, RELATION_HOLDS, CAUSE_UNKNOWN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_holder_that_waits_for_the_disk_ends_the_chain),
        cmocka_unit_test(the_chain_crosses_hops_and_processes),
        cmocka_unit_test(in_a_convoy_the_long_holder_is_blamed_and_not_the_last),
        cmocka_unit_test(a_preempted_holder_leads_to_whoever_had_its_cpu),
        cmocka_unit_test(a_bystander_is_never_blamed),
        cmocka_unit_test(a_child_that_is_killed_after_an_interrupt_is_no_bystander),
        cmocka_unit_test(one_short_wake_up_among_timeouts_blames_nobody),
        cmocka_unit_test(a_stop_is_put_down_to_its_sender_and_not_to_who_resumed),
        cmocka_unit_test(polled_waits_name_nobody_without_proof),
        cmocka_unit_test(a_hang_names_the_holder),
        cmocka_unit_test(a_deadlock_reports_its_cycle_without_those_who_queue_behind_it),
        cmocka_unit_test(a_thread_can_deadlock_on_itself),
        cmocka_unit_test(a_dump_finds_a_deadlock_among_any_threads),
        cmocka_unit_test(owners_are_found_by_their_ids_in_the_container),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
