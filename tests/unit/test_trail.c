/* Piecing a thread's time together from looks and context switches. */
#include "capture/unprivileged/trail.h"
#include "common/clock.h"
#include "common/record.h"
#include "unit.h"

#define MS MILLISECOND_NS
#define SLEEP_CALL 230
#define LOCK_CALL 202

struct moment {
    uint64_t ms;
    uint64_t running_ms;
    uint64_t runnable_ms;
    uint64_t turns;
    int32_t syscall; /* of a new wait, or 0 */
};

static int set_up(void **state) {
    struct trail *trail = g_new(struct trail, 1);
    trail_init(trail, (struct task_id){1, 2}, outbox_new());
    *state = trail;
    return 0;
}

static int tear_down(void **state) {
    g_autofree struct trail *trail = *state;
    trail_finish(trail);
    g_ptr_array_unref(trail->outbox);
    return 0;
}

static struct glance look(struct trail *trail, struct moment moment) {
    struct task_counters counters = {moment.running_ms * MS, moment.runnable_ms * MS, moment.turns};
    struct glance glance = {moment.ms * MS, counters, WAIT_SLEEPING, .syscall = moment.syscall};
    trail_look(trail, &(struct look){glance.time_ns, counters, .keeps_short_waits = true,
                                     .glance = moment.syscall ? &glance : NULL});
    return glance;
}

static void leave(struct trail *trail, uint64_t off_ms, uint64_t back_ms, bool is_preemption) {
    if (off_ms)
        trail_switch(trail, &(struct context_switch){off_ms * MS, 0, true, is_preemption});
    if (back_ms)
        trail_switch(trail, &(struct context_switch){.time_ns = back_ms * MS});
}

static const struct record_wait *nth_wait(const struct trail *trail, unsigned index) {
    for (guint i = 0; i < trail->outbox->len; i++) {
        const struct record *record = trail->outbox->pdata[i];
        if (record->type == RECORD_WAIT && index-- == 0)
            return (const struct record_wait *)record;
    }
    return NULL;
}

static void assert_wait(const struct record_wait *wait, int32_t syscall, uint64_t off_ms,
                        uint64_t end_ms) {
    assert_non_null(wait);
    assert_int_equal(wait->syscall, syscall);
    assert_int_equal(wait->off_ns, off_ms * MS);
    assert_int_equal(wait->head.time_ns, end_ms * MS);
}

static void a_polled_wait_begins_where_the_run_ended(void **state) {
    look(*state, (struct moment){1000, 50, 0, 7, 0});
    look(*state, (struct moment){1100, 60, 0, 7, SLEEP_CALL});
    look(*state, (struct moment){1300, 60, 0, 7, 0});
    look(*state, (struct moment){1310, 61, 0, 8, 0});
    assert_wait(nth_wait(*state, 0), SLEEP_CALL, 1010, 1300);
    assert_int_equal(nth_wait(*state, 0)->flags, WAIT_POLLED);
}

static void a_polled_wait_claims_no_time_that_another_may_have_taken(void **state) {
    look(*state, (struct moment){1000, 50, 0, 7, 0});
    look(*state, (struct moment){1100, 60, 0, 9, SLEEP_CALL});
    look(*state, (struct moment){1300, 60, 0, 9, 0});
    look(*state, (struct moment){1310, 60, 150, 10, 0});
    assert_wait(nth_wait(*state, 0), SLEEP_CALL, 1100, 1160);
}

static void short_waits_in_one_place_are_sampled(void **state) {
    look(*state, (struct moment){1000, 0, 0, 1, SLEEP_CALL});
    look(*state, (struct moment){1004, 1, 0, 4, SLEEP_CALL});
    look(*state, (struct moment){1008, 2, 0, 7, 0});
    look(*state, (struct moment){1012, 3, 0, 10, 0});
    look(*state, (struct moment){1200, 4, 0, 99, 0});
    assert_wait(nth_wait(*state, 0), SLEEP_CALL, 1000, 1000);
    assert_wait(nth_wait(*state, 1), SLEEP_CALL, 1004, 1007);
    assert_wait(nth_wait(*state, 2), SLEEP_CALL, 1008, 1011);
    assert_null(nth_wait(*state, 3));
}

static void switches_give_the_ends_and_the_counters_the_wake_up(void **state) {
    trail_break_switches(*state, true);
    look(*state, (struct moment){1000, 0, 0, 1, 0});
    leave(*state, 1002, 1006, true);
    leave(*state, 1008, 0, false);
    look(*state, (struct moment){1010, 4, 4, 2, LOCK_CALL});
    leave(*state, 0, 1308, false);
    look(*state, (struct moment){1310, 6, 79, 3, 0});

    assert_wait(nth_wait(*state, 0), UNKNOWN_SYSCALL, 1002, 1006);
    assert_int_equal(nth_wait(*state, 0)->state, WAIT_RUNNABLE);
    assert_wait(nth_wait(*state, 1), LOCK_CALL, 1008, 1308);
    assert_int_equal(nth_wait(*state, 1)->on_ns, 1006 * MS);
    assert_int_equal(nth_wait(*state, 1)->wake_ns, 1233 * MS);
}

static void a_wait_that_no_look_saw_has_no_cause(void **state) {
    trail_break_switches(*state, true);
    leave(*state, 995, 0, false);
    look(*state, (struct moment){1000, 0, 0, 1, LOCK_CALL});
    leave(*state, 0, 1005, false);
    leave(*state, 1006, 1300, false);
    look(*state, (struct moment){1310, 11, 0, 3, 0});
    assert_wait(nth_wait(*state, 0), LOCK_CALL, 995, 1005);
    assert_wait(nth_wait(*state, 1), UNKNOWN_SYSCALL, 1006, 1300);
}

static void a_lock_that_changed_hands_has_no_owner(void **state) {
    struct glance glance = look(*state, (struct moment){1000, 0, 0, 1, LOCK_CALL});
    trail_add_memory(*state, &glance, (struct wait_memory){.lock_owner = 5}, 1001 * MS);
    trail_report_ongoing(*state);
    trail_add_memory(*state, &glance, (struct wait_memory){.lock_owner = 6}, 1021 * MS);
    trail_add_memory(*state, &glance, (struct wait_memory){.lock_owner = 6}, 1041 * MS);
    trail_report_ongoing(*state);
    assert_int_equal(nth_wait(*state, 0)->lock_owner, 5);
    assert_int_equal(nth_wait(*state, 1)->lock_owner, 0);
}

static void a_stack_that_comes_late_stays_with_its_own_wait(void **state) {
    struct glance first = look(*state, (struct moment){1000, 0, 0, 1, LOCK_CALL});
    look(*state, (struct moment){1100, 1, 0, 2, SLEEP_CALL});
    struct wait_memory memory = {.stack = g_new0(struct user_stack, 1)};
    trail_add_memory(*state, &first, memory, 1101 * MS);
    trail_report_ongoing(*state);
    assert_wait(nth_wait(*state, 1), LOCK_CALL, 1000, 1000);
    assert_non_null(record_user_stack(&nth_wait(*state, 1)->head));
    assert_null(record_user_stack(&nth_wait(*state, 2)->head));
}

#define TRAIL_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TRAIL_TEST(a_polled_wait_begins_where_the_run_ended),
        TRAIL_TEST(a_polled_wait_claims_no_time_that_another_may_have_taken),
        TRAIL_TEST(short_waits_in_one_place_are_sampled),
        TRAIL_TEST(switches_give_the_ends_and_the_counters_the_wake_up),
        TRAIL_TEST(a_wait_that_no_look_saw_has_no_cause),
        TRAIL_TEST(a_lock_that_changed_hands_has_no_owner),
        TRAIL_TEST(a_stack_that_comes_late_stays_with_its_own_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
