/* The text and JSON of a verdict, on ordinary, hostile and arbitrary records. */
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "render/text.h"
#include "render/verdict_json.h"
#include "scene.h"
#include "snapshot/moment.h"
#include "unit.h"

static void assert_fit_for_a_terminal(const char *text) {
    assert_true(g_utf8_validate(text, -1, NULL));
    unsigned column = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        column = character == '\n' ? 0 : column + 1 + (unsigned)g_unichar_iswide(character);
        if (column > 80 || (character != '\n' && !g_unichar_isprint(character)))
            fail_msg("bad line at byte %td of:\n%s", at - text, text);
    }
}

static void check_outputs(struct scene *scene) {
    g_autofree char *brief = scene_text(scene, false);
    g_autofree char *full = scene_text(scene, true);
    assert_fit_for_a_terminal(brief);
    assert_fit_for_a_terminal(full);
    g_autoptr(json_object) json = verdict_to_json(scene->verdict);
    assert_true(g_utf8_validate(json_compact(json), -1, NULL));
}

static void add_note(struct scene *scene, uint32_t tid, double at, const char *name,
                     const char *value) {
    size_t size = sizeof(struct record_note) + strlen(name) + strlen(value) + 2;
    struct record_note *note = scene_record(scene, RECORD_NOTE, size, tid, at, NULL, NULL);
    stpcpy(stpcpy(note->text, name) + 1, value);
}

static void a_lock_chain_reads_like_this(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene->snapshot->info->typical_ns = MS(6.1);
    scene_thread(scene, 102, "log-flush");
    scene_run(scene, .tid = SLOW, .from = 900, .to = 906, .user = "mix render main");
    scene_span(scene, TRIGGER_FRAME, "render", 900, 906);
    add_note(scene, SLOW, 900, "frame", "41");
    add_note(scene, SLOW, 1000, "frame", "42");
    add_note(scene, 102, 1100, "frame", "7");
    add_note(scene, SLOW, 1440, "frame", "43");
    scene_run(scene, .tid = SLOW, .from = 1000, .to = 1006, .user = "mix render main");
    scene_wait(scene, .tid = SLOW, .off = 1006, .wake = 1400, .syscall = CALL_FUTEX, .owner = 102,
               .waker = 102,
               .user = "libc.so.6!futex_wait libc.so.6!pthread_mutex_lock Cache::get render main "
                       "libc.so.6!__libc_start_main");
    scene_wait(scene, .tid = 102, .off = 990, .wake = 1400, .syscall = CALL_FDATASYNC,
               .kernel = "schedule jbd2_log_wait_commit",
               .user = "libc.so.6!fdatasync Journal::flush");
    scene_verdict(scene);
    g_autofree char *text = scene_text(scene, false);
    assert_string_equal(
        text, "03:12:07.000  studio[100] thread frames: frame render took 400 ms\n"
              "              (usually 6.1 ms)\n"
              "Cause: waited 394 ms for a lock in Cache::get (app.c:7), released by thread\n"
              "       log-flush, which was waiting for the disk (fdatasync) in Journal::flush\n"
              "       (app.c:7)\n"
              "\n"
              "  running      6 ms    2%  compute\n"
              "  blocked    394 ms   98%  lock\n"
              "\n"
              "    pthread_mutex_lock           libc.so.6\n"
              "  > Cache::get          app.c:7  app\n"
              "    render              app.c:7  app\n"
              "    main                app.c:7  app\n"
              "\n"
              "  released by log-flush (102): waited 394 ms for the disk (fdatasync)\n"
              "    [kernel] jbd2_log_wait_commit\n"
              "    fdatasync                libc.so.6\n"
              "  > Journal::flush  app.c:7  app\n"
              "\n"
              "  frames           #-----------------------------------------------------------\n"
              "  log-flush        ------------------------------------------------------------\n"
              "                   0  # running  - blocked                               400 ms\n"
              "\n"
              "Beyond the usual (mean of 1):\n"
              "   +394 ms  Cache::get\n"
              "\n"
              "Notes: frame=42\n"
              "Next: Have the holder release the lock before it does that.\n"
              "Snapshot 20260301-031207-9f3a61c2, watch studio, capture bpf\n");
}

static void hostile_names_stay_text(G_GNUC_UNUSED void **state) {
    g_autofree char *long_name = g_strnfill(5000, 'x');
    const char *const names[] = {"\033[2J\033]0;x\a",
                                 "a\nb\r\"",
                                 "\xff\xe2\x82",
                                 ")R(%s%n",
                                 "\xe2\x80\xae\xc2\x9b",
                                 "漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字",
                                 long_name};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        AUTO(scene) scene = scene_new();
        struct window_info *info = scene->snapshot->info;
        char **fields[] = {&info->name, &info->thread, &info->process, &info->capture_limits};
        for (size_t k = 0; k < G_N_ELEMENTS(fields); k++) {
            g_free(*fields[k]);
            *fields[k] = g_strdup(names[i]);
        }
        g_autofree char *frame = g_strconcat(names[i], "!", names[i], NULL);
        scene_thread(scene, 102, names[i]);
        scene_span(scene, TRIGGER_TASK, names[i], 1000, 1400);
        add_note(scene, SLOW, 1000, names[i], names[i]);
        scene_wait(scene, .tid = SLOW, .off = 1000, .wake = 1400, .waker = 102, .user = frame,
                   .kernel = frame);
        scene_run(scene, .tid = 102, .from = 1000, .to = 1400, .user = frame);
        assert_null(strpbrk(scene_verdict(scene)->summary, "\033\n\r\a\xff"));
        check_outputs(scene);
    }
}

static void a_dump_folds_thousands_of_idle_threads(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene->snapshot->info->trigger = TRIGGER_DUMP;
    scene_run(scene, .tid = SLOW, .from = 1000, .to = 1400, .user = "mix main");
    for (uint32_t tid = 1000; tid < 5000; tid++) {
        scene_thread(scene, tid, "parked");
        scene_wait(scene, .tid = tid, .off = 1, .end = 1400, .flags = WAIT_ONGOING,
                   .syscall = CALL_FUTEX, .user = "libc.so.6!pthread_cond_wait await_job");
    }
    assert_string_equal(scene_verdict(scene)->summary, "1 of 4001 threads active");
    g_autofree char *text = scene_text(scene, false);
    assert_contains(text, "4000 in await_job");
    assert_contains(text, "computed for 400 ms");
    assert_null(strstr(text, "parked"));
}

static void a_cut_stack_is_said_to_be(G_GNUC_UNUSED void **state) {
    AUTO(scene) scene = scene_new();
    scene_run(scene, .tid = SLOW, .from = 1000, .to = 1400, .user = "libplugin.so! deep");
    ((struct stack *)scene->snapshot->stacks->stacks->pdata[0])->end = STACK_CUT_BY_LIMIT;
    g_autoptr(json_object) json = verdict_to_json(scene_verdict(scene));
    assert_false(json_get_bool(json, "stack_complete"));
    g_autofree char *text = scene_text(scene, false);
    assert_contains(text, "libplugin.so+0x1a40");
    assert_contains(text, "--stack-bytes");
}

/* Mostly values that make records meet, and now and then any value at all. */
static uint64_t random_word(GRand *random) {
    switch (g_rand_int_range(random, 0, 12)) {
    case 0:
        return (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    case 1:
        return UINT64_MAX - (uint64_t)g_rand_int_range(random, 0, 2);
    case 2:
        return 0;
    default:
        return MS(50) * (uint64_t)g_rand_int_range(random, 17, 31);
    }
}

#define PICK(random, ...) \
    ((const int[]){       \
        __VA_ARGS__})[g_rand_int_range(random, 0, sizeof((int[]){__VA_ARGS__}) / sizeof(int))]

static struct task_ref random_task(GRand *random) {
    return (struct task_ref){HOST, (uint32_t)PICK(random, 0, 101, 102, 103, 500),
                             g_rand_int(random) & ~(uint32_t)TASK_IS_IDLE, "sixteen-letters!", "x"};
}

static void make_plausible(struct record *record, GRand *random) {
    struct record_wait *wait = (struct record_wait *)record;
    if (record->type == RECORD_WAIT) {
        wait->syscall =
            PICK(random, -7, NO_SYSCALL, CALL_FUTEX, CALL_FUTEX, CALL_WAIT4, CALL_READ, 9999);
        wait->state = (uint16_t)PICK(random, 0, 1, 1, 1, 2, 3, 77);
        wait->flags = (uint16_t)PICK(random, 0, 0, WAIT_ONGOING, WAIT_ONGOING, WAIT_POLLED, 0xffff);
        wait->lock_owner = (uint32_t)PICK(random, 0, 101, 102, 103);
        wait->predecessor = random_task(random);
    } else if (record->type == RECORD_WAKE) {
        ((struct record_wake *)record)->waker = random_task(random);
    } else if (record->type == RECORD_SIGNAL) {
        ((struct record_signal *)record)->sender = random_task(random);
    } else if (record->type == RECORD_OCCUPANT) {
        ((struct record_occupant *)record)->task = random_task(random);
    } else if (record->type == RECORD_SPAN) {
        struct record_span *span = (struct record_span *)record;
        span->trigger = (uint8_t)PICK(random, TRIGGER_FRAME, TRIGGER_TASK, 200);
        span->flags = 0;
        stpcpy(span->name, g_rand_boolean(random) ? "render" : "x");
    }
}

static void add_random_record(struct scene *scene, GRand *random) {
    static const char *const kernels[] = {NULL,       BY_FUTEX,         BY_FUTEX,
                                          (BY_TIMER), "do_signal_stop", "!"};
    static const char *const users[] = {NULL,       "",           "a main",
                                        "b a main", "libc.so.6!", "x.so! _start"};
    enum {
        WORDS = 28
    };
    int type = PICK(random, RECORD_WAIT, RECORD_WAIT, RECORD_WAKE, g_rand_int_range(random, 1, 15));
    struct record *record = scene_record(
        scene, type, WORDS * sizeof(uint64_t), (uint32_t)PICK(random, 0, 101, 101, 101, 102, 103),
        0, kernels[g_rand_int_range(random, 0, 6)], users[g_rand_int_range(random, 0, 6)]);
    record->time_ns = random_word(random);
    for (size_t i = record_stacks(record) ? 4 : 3; i < WORDS - 1; i++)
        ((uint64_t *)record)[i] = random_word(random);
    make_plausible(record, random);
    assert_true(record_is_sound(record, record->size));
}

static void assert_orderly(const struct timeline *timeline) {
    uint64_t now_ns = 0;
    for (guint i = 0; i < timeline->segments->len; i++) {
        struct interval when = segment_at(timeline->segments, i)->when;
        assert_true(now_ns <= when.begin_ns && when.begin_ns < when.end_ns);
        now_ns = when.end_ns;
    }
}

static void time_adds_up_whatever_the_records_claim(G_GNUC_UNUSED void **state) {
    unsigned chains = 0;
    for (guint32 seed = 1; seed <= 2000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        AUTO(scene) scene = scene_new();
        scene->snapshot->info->trigger =
            (uint64_t)PICK(random, TRIGGER_FRAME, TRIGGER_FRAME, TRIGGER_DUMP);
        scene->snapshot->info->ongoing = g_rand_boolean(random);
        scene->snapshot->info->threshold_ns = MS(200);
        scene->snapshot->info->end_ns = MS(PICK(random, 1000, 1400, 1400, 1400));
        for (int count = g_rand_int_range(random, 0, 60); count > 0; count--)
            add_random_record(scene, random);

        const struct verdict *verdict = scene_verdict(scene);
        for (guint i = 0; i < verdict->history->timelines->len; i++)
            assert_orderly(timeline_at(verdict->history, i));
        check_outputs(scene);
        chains += verdict->chain->len > 0;
    }
    assert_true(chains > 50);
}

static void times_are_read_as_people_type_them(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *text;
        uint64_t seconds_ago;
    } cases[] = {
        {"now", 0},
        {" 2H ", 7200},
        {"-90 min", 5400},
        {"2 hours ago", 7200},
        {"03:12", 7},
        {"2026-03-01 03:12:05", 2},
        {"Today", 11527},
        {"yesterday", 97927},
        {"2026-03-01", 11527},
        {"@1772334720", 7},
        {"2026-03-01T04:12:00+01:00", 7},
        {"2026-03-01t03:12:00.000000z", 7},
    };
    uint64_t now_ns = 1772334727 * SECOND_NS;
    uint64_t ns = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_true(parse_moment(cases[i].text, now_ns, &ns, NULL));
        assert_int_equal(ns, now_ns - cases[i].seconds_ago * SECOND_NS);
    }
    assert_false(parse_moment("2026-02-30", now_ns, &ns, NULL));
    assert_false(parse_moment("soon", now_ns, &ns, NULL));
    assert_false(parse_moment("", now_ns, &ns, NULL));
}

int main(void) {
    setenv("TZ", "UTC", true);
    tzset();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lock_chain_reads_like_this),
        cmocka_unit_test(hostile_names_stay_text),
        cmocka_unit_test(a_dump_folds_thousands_of_idle_threads),
        cmocka_unit_test(a_cut_stack_is_said_to_be),
        cmocka_unit_test(time_adds_up_whatever_the_records_claim),
        cmocka_unit_test(times_are_read_as_people_type_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
