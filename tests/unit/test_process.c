#include "unit.h"

#include "process/process.h"

static struct thread *add_thread(struct process *process, uint32_t tid) {
    struct record_thread record = {.head = {.time_ns = 1, .pid = 7, .tid = tid}, .inner_tid = tid};
    return process_note_thread(process, &record);
}

static void a_thread_stays_until_the_markers_before_its_exit_are_read(void **state G_GNUC_UNUSED) {
    struct process *process = process_new(7, -1, &(struct proc_identity){0}, 1);
    process_note_exit(process, add_thread(process, 7), 100);
    process_note_exit(process, add_thread(process, 8), 300);
    process_note_exit(process, add_thread(process, 9), 200);
    add_thread(process, 10);

    process_reap_threads(process, 200);
    assert_null(process_thread(process, 7));
    assert_null(process_thread(process, 9));
    assert_non_null(process_thread_by_inner_id(process, 8));

    process_reap_threads(process, 300);
    assert_null(process_thread(process, 8));
    assert_non_null(process_thread(process, 10));
    process_unref(process);
}

static void a_new_thread_with_an_old_id_is_not_reaped_for_it(void **state G_GNUC_UNUSED) {
    struct process *process = process_new(7, -1, &(struct proc_identity){0}, 1);
    process_note_exit(process, add_thread(process, 8), 100);
    add_thread(process, 8);
    process_reap_threads(process, 200);
    assert_non_null(process_thread(process, 8));
    process_unref(process);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_stays_until_the_markers_before_its_exit_are_read),
        cmocka_unit_test(a_new_thread_with_an_old_id_is_not_reaped_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
