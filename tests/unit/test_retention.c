/* link: -Wl,--wrap=file_text_at */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/files.h"
#include "daemon_rig.h"
#include "store/retention.h"

#define PREFIX "20260301-031207-0000000"
#define HOUR_NS (3600 * (int64_t)SECOND_NS)
#define DAY_NS (24 * HOUR_NS)
#define KIB 1024UL

static struct inventory *inventory;
static struct moment now;
static unsigned files_read;

char *__real_file_text_at(int folder, const char *name, size_t limit);
char *__wrap_file_text_at(int folder, const char *name, size_t limit);
char *__wrap_file_text_at(int folder, const char *name, size_t limit) {
    files_read++;
    return __real_file_text_at(folder, name, limit);
}

/* A minute ahead, so that the folders written here count as settled. */
static int setup(void **state) {
    inventory = inventory_new();
    now = (struct moment){.wall_ns = (int64_t)(clock_ns(CLOCK_REALTIME) + 60 * SECOND_NS)};
    return rig_setup(state);
}

static int teardown(void **state) {
    inventory_free(inventory);
    return rig_teardown(state);
}

static void add_file(const char *name, size_t bytes, int64_t age_ns) {
    g_autofree char *content = g_strnfill(bytes, 'x');
    rig_write(name, content);
    struct timespec then = {.tv_sec = (now.wall_ns - age_ns) / (int64_t)SECOND_NS};
    assert_int_equal(utimensat(rig.folder, name, (struct timespec[]){then, then}, 0), 0);
}

/* Snapshot N is 9 - N days old. */
static void add(int number, const char *signature, unsigned duration, const char *modules) {
    g_autofree char *window = g_strdup_printf(PREFIX "%d/window", number);
    g_autofree char *summary = g_strdup_printf(PREFIX "%d/summary.json", number);
    g_autofree char *list = g_strdup_printf(PREFIX "%d/modules.txt", number);
    add_file(window, 1, (9 - number) * DAY_NS);
    rig_write(list, modules);
    if (!signature)
        return;
    g_autofree char *json =
        g_strdup_printf("{\"signature\": \"%s\", \"duration_ns\": %u}", signature, duration);
    rig_write(summary, json);
}

static uint64_t sweep(struct store_limits limits) {
    return retention_sweep(inventory, rig.folder, &limits, now);
}

static void assert_kept(const char *numbers) {
    g_autoptr(GString) found = g_string_new(NULL);
    for (int number = 0; number <= 9; number++) {
        g_autofree char *id = g_strdup_printf(PREFIX "%d", number);
        if (rig_has(id))
            g_string_append_printf(found, "%d", number);
    }
    assert_string_equal(found->str, numbers);
    assert_int_equal(g_hash_table_size(inventory->snapshots), strlen(numbers));
}

static void oldest_repeats_go_first_and_the_worst_last(void **state G_GNUC_UNUSED) {
    add(0, "rare", 100, "");
    add(1, "common", 900, "");
    add(2, NULL, 0, "");
    add(3, "common", 300, "");
    add(4, "common", 500, "");
    add(5, "common", 200, "");
    const char *const kept[] = {"1", "01", "012", "0125", "01245", "012345"};
    for (uint64_t count = 6; count > 0; count--) {
        assert_int_equal(sweep((struct store_limits){.count = count}), 0);
        assert_kept(kept[count - 1]);
    }
}

static void what_awaits_its_finalizer_displaces_no_worst_example(void **state G_GNUC_UNUSED) {
    add(0, "rare", 100, "");
    add(1, NULL, 0, "");
    AUTO_FD claim = openat(rig.folder, PREFIX "1/window", O_RDONLY | O_CLOEXEC);
    flock(claim, LOCK_EX);
    sweep((struct store_limits){.count = 1});
    assert_kept("01");
}

static void age_expires_and_sets_the_next_wake_up(void **state G_GNUC_UNUSED) {
    add(1, "a", 100, "");
    add(5, "b", 100, "");
    add(8, "c", 100, "");
    struct store_limits limits = {.age_ns = 5 * DAY_NS};
    assert_in_range(sweep(limits), DAY_NS - HOUR_NS, DAY_NS);
    assert_kept("58");
    now.steady_ns += 2 * DAY_NS;
    sweep(limits);
    assert_kept("8");
    now.steady_ns += 9 * DAY_NS;
    assert_int_equal(sweep(limits), 0);
    assert_kept("");
}

static void a_step_of_the_wall_clock_evicts_nothing(void **state G_GNUC_UNUSED) {
    add(7, "a", 100, "libc\n");
    add(8, NULL, 0, "");
    add_file("modules/libc", 1, DAY_NS);
    struct store_limits limits = {.age_ns = 30 * DAY_NS};
    uint64_t next_ns = sweep(limits);
    const int64_t steps_ns[] = {3650 * DAY_NS, -7300 * DAY_NS};
    for (size_t i = 0; i < G_N_ELEMENTS(steps_ns); i++) {
        now.wall_ns += steps_ns[i];
        rig_write(PREFIX "8/summary.json", "{}");
        assert_int_equal(sweep(limits), next_ns);
        assert_kept("78");
        assert_folder_holds("modules", "libc");
    }
}

static void unlisted_shared_files_go_after_an_hour(void **state G_GNUC_UNUSED) {
    add(1, "a", 100, "libc\nlisted\n");
    add_file("modules/listed", 1, DAY_NS);
    add_file("modules/old", 1, 2 * HOUR_NS);
    add_file("modules/young", 1, 0);
    add_file("cache/.draft-old", 1, 2 * HOUR_NS);
    add_file("cache/listed", 1, DAY_NS);
    add_file("cache/young", 1, 0);
    add_file("notes.txt", 1, DAY_NS);
    sweep((struct store_limits){0});
    assert_folder_holds("modules", "listed young");
    assert_folder_holds("cache", "listed young");
    assert_true(rig_has("notes.txt"));
}

static void the_cache_goes_before_a_worst_example(void **state G_GNUC_UNUSED) {
    add(1, "a", 100, "both\nfirst\n");
    add(2, "b", 100, "both\n");
    add_file("modules/both", 1024 * KIB, 0);
    add_file("modules/first", 1024 * KIB, 0);
    add_file("cache/symbols", 1024 * KIB, 0);
    sweep((struct store_limits){.bytes = 2560 * KIB});
    assert_kept("12");
    assert_folder_holds("cache", "");

    sweep((struct store_limits){.bytes = 1536 * KIB});
    assert_kept("2");
    assert_folder_holds("modules", "both");
    assert_in_range(inventory->bytes, 1024 * KIB, 1536 * KIB);
}

static void repeats_go_before_a_small_cache(void **state G_GNUC_UNUSED) {
    add(1, "a", 100, "symbols\n");
    add(2, "a", 200, "symbols\n");
    add_file(PREFIX "1/names", 2048 * KIB, 0);
    add_file("cache/symbols", 256 * KIB, 0);
    add_file("modules/not-listed-yet", 128 * KIB, 0);
    sweep((struct store_limits){.bytes = 2400 * KIB});
    assert_kept("2");
    assert_folder_holds("cache", "symbols");
    assert_folder_holds("modules", "not-listed-yet");
}

static void a_sweep_reads_only_what_has_changed(void **state G_GNUC_UNUSED) {
    for (int number = 0; number < 9; number++)
        add(number, "a", 100, "");
    sweep((struct store_limits){0});
    folder_remove_at(rig.folder, PREFIX "3");
    add(9, "a", 100, "");
    files_read = 0;
    sweep((struct store_limits){0});
    assert_int_equal(files_read, 2);
    assert_kept("012456789");
}

#define retention_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        retention_test(oldest_repeats_go_first_and_the_worst_last),
        retention_test(what_awaits_its_finalizer_displaces_no_worst_example),
        retention_test(age_expires_and_sets_the_next_wake_up),
        retention_test(a_step_of_the_wall_clock_evicts_nothing),
        retention_test(unlisted_shared_files_go_after_an_hour),
        retention_test(the_cache_goes_before_a_worst_example),
        retention_test(repeats_go_before_a_small_cache),
        retention_test(a_sweep_reads_only_what_has_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
