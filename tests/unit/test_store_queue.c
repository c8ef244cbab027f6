/* The store on an event loop, with shell scripts for finalizers. */
/* link: -Wl,--wrap=fsync */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon_rig.h"
#include "store/disk.h"
#include "store/store.h"

#define FIRST "20260301-031207-00000001"
#define SECOND "20260301-031207-00000002"
#define LOG_CALL "#!/bin/sh\necho \"$*\" >> ../calls\n"
#define SUCCEED "echo '{\"cause\": \"sleep\"}' | tee $2/summary.json\n"
#define CALL(id) "finalize " id " --store . --json"

static GMutex slow_disk;
static _Atomic int disk_error;
static GString *heard;
static struct store *store;

int __wrap_fsync(int fd);
int __wrap_fsync(int fd G_GNUC_UNUSED) {
    g_mutex_lock(&slow_disk);
    g_mutex_unlock(&slow_disk);
    errno = disk_error;
    return disk_error ? -1 : 0;
}

static void on_spike(void *user G_GNUC_UNUSED, const struct stored_spike *spike) {
    g_string_append_printf(heard, "%c:%s%s ", spike->id[strlen(spike->id) - 1],
                           spike->verdict ? json_get_text(spike->verdict, "cause") : "none",
                           spike->recovered ? ":recovered" : "");
}

static void on_notice(void *user G_GNUC_UNUSED, const char *text G_GNUC_UNUSED) {
    g_string_append(heard, "notice ");
}

static struct store *open_store(const char *script, uint64_t timeout_ns) {
    if (script)
        rig_write("finalizer", script);
    g_autofree char *path = rig_path("store");
    g_autofree char *finalizer = rig_path("finalizer");
    struct store_setup setup = {.path = path,
                                .finalizer = finalizer,
                                .group = (gid_t)-1,
                                .limits.unwritten_bytes = 6U << 20,
                                .limits.finalize_timeout_ns = timeout_ns,
                                .listener = {.spike = on_spike, .notice = on_notice}};
    struct store *opened = store_new(rig.event, &setup, NULL);
    assert_non_null(opened);
    return opened;
}

static void restart(const char *script) {
    store_free(store);
    g_string_truncate(heard, 0);
    store = open_store(script, 60 * SECOND_NS);
}

static int setup(void **state) {
    heard = g_string_new(NULL);
    return rig_setup(state);
}

static int teardown(void **state) {
    g_clear_pointer(&store, store_free);
    g_string_free(heard, TRUE);
    return rig_teardown(state);
}

static struct window *window_of(const char *id, const char *content) {
    struct window *window = g_new0(struct window, 1);
    window->info = window_info_new();
    window->info->id = g_strdup(id);
    window->info->watch = g_strdup("studio");
    window->info->options = watch_options_new();
    window->window_part = g_bytes_new(content, strlen(content));
    window->stacks_part = g_bytes_new("secret", 6);
    return window;
}

static void submit(struct window *window) {
    store_submit(store, window, (struct completion){0});
}

static void set_flag(void *flag, const char *result G_GNUC_UNUSED, const GError *error) {
    assert_null(error);
    *(bool *)flag = true;
}

static void flush(void) {
    bool flushed = false;
    store_flush(store, (struct completion){.call = set_flag, .user = &flushed});
    RUN_UNTIL(flushed);
}

static void settle(uint64_t stored) {
    RUN_UNTIL(store_status(store).stored == stored && store_status(store).pending == 0);
}

static void stores_then_finalizes_in_order(void **state G_GNUC_UNUSED) {
    restart(LOG_CALL SUCCEED);
    submit(window_of(FIRST, "one"));
    submit(window_of(SECOND, "two"));
    flush();
    assert_string_equal(heard->str, "1:sleep 2:sleep ");
    assert_file_holds("calls", CALL(FIRST) "\n" CALL(SECOND) "\n");
    assert_file_holds("store/" SECOND "/window", "two");
    struct stat stacks;
    assert_int_equal(fstatat(rig.folder, "store/" FIRST "/stacks", &stacks, 0), 0);
    assert_int_equal(stacks.st_mode & ALLPERMS, 0600);
    settle(2);
}

static void a_later_version_cancels_the_finalizer(void **state G_GNUC_UNUSED) {
    restart("#!/bin/sh\ngrep -q ended $2/window || { touch ../busy; exec sleep 600; }\n" SUCCEED);
    submit(window_of(FIRST, "ongoing"));
    bool flushed = false;
    store_flush(store, (struct completion){.call = set_flag, .user = &flushed});
    RUN_UNTIL(rig_has("busy"));
    submit(window_of(FIRST, "still ongoing"));
    submit(window_of(FIRST, "ended"));
    RUN_UNTIL(flushed);
    assert_string_equal(heard->str, "1:sleep ");
    assert_folder_holds("store", FIRST);
}

static void a_crashing_finalizer_is_not_retried_for_ever(void **state G_GNUC_UNUSED) {
    restart(LOG_CALL "kill -SEGV $$");
    submit(window_of(FIRST, "one"));
    flush();
    assert_string_equal(heard->str, "notice 1:none ");
    assert_mentions(store_status(store).last_error, "Segmentation fault");
    settle(1);
    for (int start = 0; start < FINALIZE_RETRIES_MAX + 2; start++) {
        restart(NULL);
        settle(1);
    }
    assert_file_holds("calls", CALL(FIRST) "\n" CALL(FIRST) "\n" CALL(FIRST) "\n");
    assert_file_holds("store/" FIRST "/window", "one");
}

static void an_interrupted_retry_does_not_count(void **state G_GNUC_UNUSED) {
    rig_write("store/" FIRST "/window", "one");
    for (int start = 0; start < FINALIZE_RETRIES_MAX + 1; start++) {
        restart("#!/bin/sh\n: > ../busy; exec sleep 600\n");
        RUN_UNTIL(unlinkat(rig.folder, "busy", 0) == 0);
    }
    restart("#!/bin/sh\n" SUCCEED);
    settle(1);
    assert_string_equal(heard->str, "1:sleep:recovered ");
}

static void a_hanging_finalizer_is_stopped(void **state G_GNUC_UNUSED) {
    store = open_store("#!/bin/sh\nexec sleep 600\n", 100 * MILLISECOND_NS);
    submit(window_of(FIRST, "one"));
    submit(window_of(SECOND, "two"));
    flush();
    assert_string_equal(heard->str, "notice 1:none notice 2:none ");
    assert_mentions(store_status(store).last_error, "time limit");
    assert_int_equal(store_status(store).failed, 2);
}

static void output_that_is_no_verdict_is_a_failure(void **state G_GNUC_UNUSED) {
    restart("#!/bin/sh\necho '[1'\n");
    submit(window_of(FIRST, "one"));
    flush();
    assert_mentions(store_status(store).last_error, "printed no verdict");
}

static void a_start_takes_up_all_but_deferred_snapshots(void **state G_GNUC_UNUSED) {
    restart(LOG_CALL);
    struct window *deferred = window_of(FIRST, "one");
    deferred->info->options->finalize = FINALIZE_DEFERRED;
    submit(deferred);
    flush();
    assert_string_equal(heard->str, "1:none ");
    settle(1);
    submit(window_of(SECOND, "two"));

    restart(LOG_CALL SUCCEED);
    settle(2);
    assert_string_equal(heard->str, "2:sleep:recovered ");
    assert_file_holds("calls", CALL(FIRST) " --keep-only\n" CALL(SECOND) "\n");
}

static void a_new_spike_goes_before_a_recovered_one(void **state G_GNUC_UNUSED) {
    rig_write("store/" FIRST "/window", "one");
    restart("#!/bin/sh\nmkdir ../busy && exec sleep 600\n" SUCCEED);
    RUN_UNTIL(rig_has("busy"));
    submit(window_of(SECOND, "two"));
    settle(2);
    assert_string_equal(heard->str, "2:sleep 1:sleep:recovered ");
}

static void a_second_daemon_leaves_a_claimed_snapshot_alone(void **state G_GNUC_UNUSED) {
    restart(LOG_CALL "touch ../busy; exec sleep 600");
    submit(window_of(FIRST, "one"));
    RUN_UNTIL(rig_has("busy"));
    AUTO(store) second = open_store(NULL, SECOND_NS);
    RUN_UNTIL(store_status(second).stored == 1 && store_status(second).pending == 0);
    assert_file_holds("calls", CALL(FIRST) "\n");
}

static void a_slow_disk_backs_up_without_blocking(void **state G_GNUC_UNUSED) {
    restart("#!/bin/sh\n" SUCCEED);
    g_autofree char *megabyte = g_strnfill(1U << 20, 'x');
    g_mutex_lock(&slow_disk);
    unsigned accepted = 0;
    for (; !store_is_backed_up(store); accepted++) {
        g_autofree char *id = g_strdup_printf("20260301-031207-%08x", accepted);
        submit(window_of(id, megabyte));
        assert_true(sd_event_run(rig.event, 0) >= 0);
    }
    assert_int_equal(accepted, 6);
    assert_int_equal(store_status(store).pending, 6);
    g_mutex_unlock(&slow_disk);
    settle(6);
    assert_false(store_is_backed_up(store));
}

static void a_full_disk_shows_until_there_is_room(void **state G_GNUC_UNUSED) {
    restart("#!/bin/sh\n" SUCCEED);
    disk_error = ENOSPC;
    submit(window_of(FIRST, "one"));
    flush();
    disk_error = 0;
    assert_mentions(store_status(store).last_error, "No space left on device");
    assert_folder_holds("store", "");

    submit(window_of(SECOND, "two"));
    flush();
    assert_null(store_status(store).last_error);
    assert_int_equal(store_status(store).failed, 1);
    assert_string_equal(heard->str, "notice 2:sleep ");
}

#define store_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        store_test(stores_then_finalizes_in_order),
        store_test(a_later_version_cancels_the_finalizer),
        store_test(a_crashing_finalizer_is_not_retried_for_ever),
        store_test(an_interrupted_retry_does_not_count),
        store_test(a_hanging_finalizer_is_stopped),
        store_test(output_that_is_no_verdict_is_a_failure),
        store_test(a_start_takes_up_all_but_deferred_snapshots),
        store_test(a_new_spike_goes_before_a_recovered_one),
        store_test(a_second_daemon_leaves_a_claimed_snapshot_alone),
        store_test(a_slow_disk_backs_up_without_blocking),
        store_test(a_full_disk_shows_until_there_is_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
