#include <string.h>

#include "unit.h"

#include "common/foreach.h"
#include "common/record.h"
#include "ring/ring.h"
#include "ring/segment.h"

#define WATCH 1
#define MIB (1U << 20)
#define REGISTERS 17

/* Stacks of one `family` are alike but for their place and a few words, as real threads' are. */
static struct record *make_sample(uint64_t time_ns, uint32_t tid, uint32_t words, uint32_t family) {
    size_t size = sizeof(struct record_sample) + sizeof(struct user_stack) +
                  (REGISTERS + words) * sizeof(uint64_t);
    struct record_sample *sample = g_malloc0(size);
    sample->head = (struct record){time_ns, (uint32_t)size, RECORD_SAMPLE, 0, 1, tid};
    sample->stacks = (struct record_stacks){.offset = sizeof *sample, .user = 1};
    struct user_stack *stack = (struct user_stack *)(sample + 1);
    uint64_t top = 0x7f0000000000 + ((uint64_t)tid << 23);
    *stack = (struct user_stack){.address = top - words * sizeof(uint64_t),
                                 .bytes = words * (uint32_t)sizeof(uint64_t),
                                 .register_count = REGISTERS};

    uint64_t *content = (uint64_t *)(stack + 1);
    for (uint32_t i = 0; i < REGISTERS + words; i++) {
        uint64_t depth = REGISTERS + words - i;
        uint64_t hash = (depth * 31 + family) * 0x9E3779B97F4A7C15U;
        const uint64_t kinds[] = {hash, top - depth * 8, 0, hash >> 20};
        content[i] = (depth + time_ns) % 37 == 0 ? time_ns * hash : kinds[hash >> 62];
    }
    return &sample->head;
}

static void add_sample(struct ring *ring, enum lane_kind kind, uint64_t time_ns, uint32_t tid,
                       uint32_t words, uint32_t family) {
    g_autofree struct record *record = make_sample(time_ns, tid, words, family);
    ring_add(ring, record, kind, WATCH);
}

static size_t count_of(const struct ring *ring, uint32_t tid) {
    g_autoptr(GPtrArray) records = ring_collect(ring, WATCH, 0);
    size_t count = 0;
    ARRAY_FOREACH (const struct record, record, records)
        count += record->tid == tid;
    return count;
}

static void whatever_survives_comes_back_exactly(void **state G_GNUC_UNUSED) {
    enum {
        SAMPLES = 6000
    };
    g_autoptr(GRand) dice = g_rand_new_with_seed(7);
    g_autoptr(GPtrArray) originals = g_ptr_array_new_with_free_func(g_free);
    AUTO(ring) ring = ring_new(2 * MIB);
    for (uint64_t time_ns = 1; time_ns <= SAMPLES; time_ns++) {
        uint32_t tid = (uint32_t)g_rand_int_range(dice, 1, 40);
        int words = g_rand_int_range(dice, 0, time_ns % 500 ? 600 : 66000);
        struct record *record = make_sample(time_ns, tid, (uint32_t)words, tid % 3);
        ring_add(ring, record, tid < 20 ? LANE_FOCUS : LANE_CONTEXT, WATCH);
        g_ptr_array_add(originals, record);
        assert_in_range(ring_used(ring), 0, 2 * MIB);
    }

    g_autoptr(GByteArray) scratch = g_byte_array_new();
    g_autoptr(GPtrArray) records = ring_collect(ring, WATCH, 0);
    assert_in_range(records->len, 100, SAMPLES - 1);
    ARRAY_FOREACH (const struct record, record, records) {
        const struct record *original = originals->pdata[record->time_ns - 1];
        const struct user_stack *expected = record_user_stack(original);
        assert_int_equal(record->tid, original->tid);
        assert_memory_equal(segment_user_stack(record, scratch), expected,
                            user_stack_size(expected));
    }
}

static void like_stacks_of_different_threads_are_stored_as_differences(void **state G_GNUC_UNUSED) {
    AUTO(ring) ring = ring_new(64 * MIB);
    for (uint32_t tid = 1; tid <= 4000; tid++)
        add_sample(ring, LANE_CONTEXT, tid, tid, 300, 0);
    assert_in_range(ring_used(ring), 1, 4000 * 300 * 8 / 4);
}

static void noisy_threads_cannot_evict_a_focus_threads_past(void **state G_GNUC_UNUSED) {
    AUTO(ring) ring = ring_new(4 * MIB);
    for (uint64_t time_ns = 1; time_ns <= 200; time_ns++)
        add_sample(ring, LANE_FOCUS, time_ns, 1, 300, 0);
    for (uint32_t time_ns = 1000; time_ns < 9000; time_ns++) {
        add_sample(ring, LANE_FOCUS, time_ns, 2, 300, time_ns);
        add_sample(ring, LANE_CONTEXT, time_ns, 3, 300, time_ns);
    }
    assert_int_equal(count_of(ring, 1), 200);
    assert_in_range(count_of(ring, 2), 100, 2000);
    assert_in_range(count_of(ring, 3), 100, 2000);
    assert_true(ring_evicted_since(ring, WATCH, 2, 1000) > 0);
    assert_int_equal(ring_evicted_since(ring, WATCH, 2, 8900), 0);
}

static void thousands_of_focus_threads_share_a_lane(void **state G_GNUC_UNUSED) {
    AUTO(ring) ring = ring_new(8 * MIB);
    for (uint32_t tid = 1; tid <= 4000; tid++)
        add_sample(ring, LANE_FOCUS, tid, tid, 300, 0);
    g_autoptr(GPtrArray) records = ring_collect(ring, WATCH, 0);
    assert_int_equal(records->len, 4000);
}

static void expiry_spares_only_active_focus_threads(void **state G_GNUC_UNUSED) {
    AUTO(ring) ring = ring_new(4 * MIB);
    add_sample(ring, LANE_FOCUS, 10, 1, 300, 0);
    add_sample(ring, LANE_FOCUS, 10, 2, 300, 0);
    add_sample(ring, LANE_CONTEXT, 10, 3, 300, 0);
    add_sample(ring, LANE_FOCUS, 90, 1, 300, 0);
    ring_expire(ring, 50);
    assert_int_equal(count_of(ring, 1), 2);
    assert_int_equal(count_of(ring, 2) + count_of(ring, 3), 0);
    assert_int_equal(ring_history_start_ns(ring, WATCH), 10);
    assert_int_equal(ring_history_start_ns(ring, WATCH << 1), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_survives_comes_back_exactly),
        cmocka_unit_test(like_stacks_of_different_threads_are_stored_as_differences),
        cmocka_unit_test(noisy_threads_cannot_evict_a_focus_threads_past),
        cmocka_unit_test(thousands_of_focus_threads_share_a_lane),
        cmocka_unit_test(expiry_spares_only_active_focus_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
