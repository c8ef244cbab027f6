#include "unit.h"

#include "common/clock.h"
#include "trigger/allowance.h"
#include "trigger/series.h"
#include "trigger/spikes.h"
#include "watch/budget.h"

#define MS MILLISECOND_NS
#define THRESHOLD_NS (100 * MS)
#define HANG_NS (2000 * MS)

struct event {
    uint32_t tid;
    enum trigger_kind trigger;
    uint64_t begin_ms;
    uint64_t end_ms;
    uint8_t flags;
};

static struct spike *note(struct spikes *spikes, struct event event) {
    g_autofree struct record_span *span = g_malloc0(sizeof *span + 8);
    *span = (struct record_span){.head = {.time_ns = event.end_ms * MS, .pid = 1, .tid = event.tid},
                                 .begin_ns = event.begin_ms * MS,
                                 .trigger = (uint8_t)event.trigger,
                                 .flags = event.flags};
    if (!span_is_spike(span, THRESHOLD_NS, HANG_NS))
        return NULL;
    return spikes_note(spikes, span, THRESHOLD_NS, 0);
}

#define NOTE(spikes, ...) note(spikes, (struct event){.tid = __VA_ARGS__})

static void overlapping_spans_are_one_spike_named_after_the_longest(void **state G_GNUC_UNUSED) {
    AUTO(spikes) spikes = spikes_new();
    const struct spike *spike = NOTE(spikes, 1, TRIGGER_TASK, 1010, 1300);
    assert_null(NOTE(spikes, 1, TRIGGER_FRAME, 1000, 1310));
    assert_null(NOTE(spikes, 1, TRIGGER_BLOCKED, 1020, 1290));
    assert_int_equal(spike->trigger, TRIGGER_FRAME);
    assert_int_equal(spike->end_ns - spike->begin_ns, 310 * MS);

    assert_non_null(NOTE(spikes, 1, TRIGGER_FRAME, 1310, 1500));
    assert_non_null(NOTE(spikes, 2, TRIGGER_FRAME, 1000, 1310));
    assert_null(NOTE(spikes, 3, TRIGGER_FRAME, 1000, 1099));
}

static void enclosing_span_is_news_only_for_its_own_time(void **state G_GNUC_UNUSED) {
    AUTO(spikes) spikes = spikes_new();
    NOTE(spikes, 1, TRIGGER_TASK, 1010, 1300)->is_pending = false;
    assert_null(NOTE(spikes, 1, TRIGGER_TASK, 1000, 1350));
    assert_non_null(NOTE(spikes, 1, TRIGGER_FRAME, 900, 1600));
}

static void hang_is_the_same_spike_when_it_ends(void **state G_GNUC_UNUSED) {
    AUTO(spikes) spikes = spikes_new();
    assert_null(NOTE(spikes, 1, TRIGGER_FRAME, 1000, 2900, SPAN_OPEN));
    struct spike *spike = NOTE(spikes, 1, TRIGGER_FRAME, 1000, 3000, SPAN_OPEN);
    assert_true(spike->ongoing);
    spike->is_pending = false;

    assert_null(NOTE(spikes, 1, TRIGGER_FRAME, 1000, 90000, SPAN_OPEN));
    spikes_forget(spikes, 60000 * MS);
    assert_false(spike->is_pending);
    assert_null(NOTE(spikes, 1, TRIGGER_FRAME, 1000, 95000));
    assert_null(NOTE(spikes, 1, TRIGGER_FRAME, 1000, 95001, SPAN_OPEN));
    assert_true(spike->is_pending && !spike->ongoing);
    assert_int_equal(spike->end_ns, 95000 * MS);
}

static void threads_that_starve_together_are_one_spike(void **state G_GNUC_UNUSED) {
    AUTO(spikes) spikes = spikes_new();
    for (uint32_t tid = 1; tid <= 4000; tid++)
        NOTE(spikes, tid, TRIGGER_STARVED, 1000, 1300 + tid % 7);
    assert_int_equal(spikes_list(spikes)->len, 1);
}

static void memory_of_spikes_is_bounded(void **state G_GNUC_UNUSED) {
    AUTO(spikes) spikes = spikes_new();
    for (uint32_t tid = 1; tid <= 2 * SPIKES_REMEMBERED; tid++)
        assert_non_null(NOTE(spikes, tid, TRIGGER_FRAME, 1000, 1300));
    assert_int_equal(spikes_list(spikes)->len, SPIKES_REMEMBERED);
}

/* Returns how many of them were over the threshold. */
static unsigned feed(struct series_table *table, const char *name, unsigned count,
                     uint64_t duration_ms) {
    struct series *series = series_find(table, TRIGGER_FRAME, name);
    unsigned slow = 0;
    while (count-- > 0) {
        slow += duration_ms * MS >= series->threshold_ns;
        series_count(series, duration_ms * MS);
        series_learn(table, series);
    }
    return slow;
}

static void auto_threshold_follows_each_name(void **state G_GNUC_UNUSED) {
    AUTO(watch_options) options = watch_options_new();
    AUTO(series_table) table = series_table_new(options);
    assert_int_equal(feed(table, "slow", 100, 900) + feed(table, "fast", 100, 10), 0);
    assert_int_equal(feed(table, "fast", 1, 25), 0);
    assert_int_equal(feed(table, "fast", 1, 60), 1);
    assert_in_range(series_typical_ns(series_find(table, TRIGGER_FRAME, "fast")), 9 * MS, 11 * MS);

    feed(table, "fast", 20000, 100);
    assert_int_equal(feed(table, "fast", 1, 150), 0);
}

static void frequent_spikes_do_not_hide_themselves(void **state G_GNUC_UNUSED) {
    AUTO(watch_options) options = watch_options_new();
    AUTO(series_table) table = series_table_new(options);
    for (int round = 0; round < 300; round++) {
        assert_int_equal(feed(table, "frame", 7, 10), 0);
        assert_int_equal(feed(table, "frame", 1, 300), 1);
    }
}

static void invented_names_share_one_series(void **state G_GNUC_UNUSED) {
    AUTO(watch_options) options = watch_options_new();
    AUTO(series_table) table = series_table_new(options);
    for (int i = 0; i < 5000; i++) {
        g_autofree char *name = g_strdup_printf("frame %d", i);
        feed(table, name, 1, 1);
    }
    assert_int_equal(series_list(table)->len, SERIES_MAX + 1);
}

static void each_duration_lies_within_its_bucket(void **state G_GNUC_UNUSED) {
    g_autoptr(GRand) dice = g_rand_new_with_seed(3);
    for (int i = 0; i < 100000; i++) {
        uint64_t duration_ns = (uint64_t)g_rand_int(dice) << 11 >> g_rand_int_range(dice, 0, 43);
        uint32_t bucket = duration_bucket(duration_ns);
        assert_in_range(duration_ns, bucket_floor_ns(bucket), bucket_floor_ns(bucket + 1) - 1);
    }
    assert_int_equal(duration_bucket(UINT64_MAX), DURATION_BUCKETS - 1);
}

static void allowance_gives_a_burst_and_then_a_trickle(void **state G_GNUC_UNUSED) {
    struct allowance allowance = {0};
    unsigned granted = 0;
    for (uint64_t now_ns = SECOND_NS; now_ns <= 61 * SECOND_NS; now_ns += 10 * MS)
        granted += allowance_spend(&allowance, 10, 5 * SECOND_NS, now_ns);
    assert_int_equal(granted, 10 + 12);
}

static enum detail after_seconds(struct cpu_budget *budget, unsigned seconds, uint64_t percent) {
    while (seconds-- > 0)
        cpu_budget_update(budget, 10, budget->spent_ns + percent * 10 * MS,
                          budget->read_ns + SECOND_NS);
    return budget->detail;
}

static void only_a_lasting_excess_lowers_the_detail(void **state G_GNUC_UNUSED) {
    struct cpu_budget budget = {.read_ns = 1};
    assert_int_equal(after_seconds(&budget, 2, 90), DETAIL_FULL);
    assert_int_equal(after_seconds(&budget, 1, 5), DETAIL_FULL);
    assert_int_equal(after_seconds(&budget, 3, 11), DETAIL_REDUCED);
    assert_int_equal(after_seconds(&budget, 30, 11), DETAIL_MINIMAL);
    assert_int_equal(after_seconds(&budget, 100, 6), DETAIL_MINIMAL);
    assert_int_equal(after_seconds(&budget, 60, 1), DETAIL_FULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_spans_are_one_spike_named_after_the_longest),
        cmocka_unit_test(enclosing_span_is_news_only_for_its_own_time),
        cmocka_unit_test(hang_is_the_same_spike_when_it_ends),
        cmocka_unit_test(threads_that_starve_together_are_one_spike),
        cmocka_unit_test(memory_of_spikes_is_bounded),
        cmocka_unit_test(auto_threshold_follows_each_name),
        cmocka_unit_test(frequent_spikes_do_not_hide_themselves),
        cmocka_unit_test(invented_names_share_one_series),
        cmocka_unit_test(each_duration_lies_within_its_bucket),
        cmocka_unit_test(allowance_gives_a_burst_and_then_a_trickle),
        cmocka_unit_test(only_a_lasting_excess_lowers_the_detail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
