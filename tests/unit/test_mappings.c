#include <string.h>

#include "unit.h"

#include "process/mappings.h"

#define ANONYMOUS 0

static struct record_mapping *record_of(uint64_t time_ns, uint64_t start, uint64_t end,
                                        uint64_t inode) {
    struct record_mapping *record = g_malloc0(sizeof *record + 32);
    *record = (struct record_mapping){
        .head.time_ns = time_ns, .start = start, .end = end, .inode = inode};
    g_strlcpy(record->path, inode ? "/lib/a.so (deleted)" : "//anon", 32);
    return record;
}

static struct region *map(struct mappings *mappings, uint64_t time_ns, uint64_t start, uint64_t end,
                          uint64_t inode) {
    g_autofree struct record_mapping *record = record_of(time_ns, start, end, inode);
    return mappings_add(mappings, record);
}

static int set_up(void **state) {
    *state = g_new(struct mappings, 1);
    mappings_init(*state);
    return 0;
}

static int tear_down(void **state) {
    mappings_clear(*state);
    g_free(*state);
    return 0;
}

static void another_library_in_its_place_ends_it(void **state) {
    assert_string_equal(map(*state, 10, 0x1000, 0x5000, 1)->path, "/lib/a.so");
    map(*state, 20, 0x2000, 0x3000, 2);
    assert_int_equal(mapping_at(*state, 0)->until_ns, 20);
    assert_null(mappings_find(*state, 0x4000));
    assert_int_equal(mappings_find(*state, 0x2000)->inode, 2);

    mappings_expire(*state, 21);
    assert_int_equal(((struct mappings *)*state)->list->len, 1);
}

static void a_jit_that_flips_protections_adds_nothing(void **state) {
    assert_non_null(map(*state, 10, 0x1000, 0x9000, ANONYMOUS));
    assert_null(map(*state, 20, 0x2000, 0x3000, ANONYMOUS));
    map(*state, 30, 0x2000, 0x3000, 1);
    assert_non_null(map(*state, 40, 0x2000, 0x3000, ANONYMOUS));
}

static void a_fresh_list_ends_only_what_it_could_have_seen(void **state) {
    map(*state, 10, 0x1000, 0x2000, 1);
    map(*state, 10, 0x3000, 0x4000, 2);
    map(*state, 30, 0x5000, 0x6000, 3);
    g_autoptr(GPtrArray) present = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(present, record_of(20, 0x1000, 0x2000, 1));
    mappings_end_others(*state, present, 20);
    assert_null(mappings_confirm(*state, present->pdata[0]));
    assert_null(mappings_find(*state, 0x3000));
    assert_non_null(mappings_find(*state, 0x5000));
}

static void a_child_gets_what_its_parent_had_at_the_fork(void **state) {
    const struct region *old = map(*state, 10, 0x1000, 0x2000, 1);
    map(*state, 30, 0x1000, 0x2000, 2);
    struct mappings child;
    mappings_init(&child);
    mappings_inherit(&child, *state, 20);
    assert_ptr_equal(mappings_find(&child, 0x1000), old);
    mappings_clear(&child);
}

static void endless_reloading_stays_bounded_and_current(void **state) {
    for (uint64_t i = 1; i <= MAPPINGS_MAX + 50; i++)
        map(*state, i, 0x1000, 0x2000, i);
    assert_int_equal(((struct mappings *)*state)->list->len, MAPPINGS_MAX);
    assert_int_equal(mappings_find(*state, 0x1000)->inode, MAPPINGS_MAX + 50);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(another_library_in_its_place_ends_it),
        TEST(a_jit_that_flips_protections_adds_nothing),
        TEST(a_fresh_list_ends_only_what_it_could_have_seen),
        TEST(a_child_gets_what_its_parent_had_at_the_fork),
        TEST(endless_reloading_stays_bounded_and_current),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
