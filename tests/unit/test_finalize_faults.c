/* Fails, or dies at, each step of a finalization in turn; and reads tampered parts. */
/* link: -Wl,--wrap=write,--wrap=fsync,--wrap=openat,--wrap=open,--wrap=renameat,--wrap=unlinkat */
/* link: -Wl,--wrap=mkdir,--wrap=fork,--wrap=memfd_create,--wrap=realloc */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/part.h"
#include "contract/snapshot.h"
#include "finalize/isolate.h"
#include "finalize/job.h"
#include "finalize/packing.h"
#include "own_snapshot.h"
#include "snapshot/pack.h"
#include "unit.h"

/* Shared with the finalizer's children, whose steps count too. */
static struct fault {
    atomic_int countdown; /* the step that goes wrong; 0 or less for none */
    pid_t victim;         /* dies at that step, if not 0 */
} * fault;

static bool strikes(void) {
    if (!fault || atomic_fetch_sub(&fault->countdown, 1) != 1)
        return false;
    if (fault->victim) {
        kill(fault->victim, SIGKILL);
        raise(SIGKILL);
    }
    errno = ENOSPC;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses) */
#define FAIL_AS(failure, type, name, parameters, call) \
    type __real_##name parameters;                     \
    type __wrap_##name parameters;                     \
    type __wrap_##name parameters {                    \
        return strikes() ? failure : call;             \
    }

FAIL_AS(-1, ssize_t, write, (int fd, const void *bytes, size_t size), __real_write(fd, bytes, size))
/* Nothing here loses power, so the disk need not be waited for. */
FAIL_AS(-1, int, fsync, (int fd), MIN(fd, 0))
FAIL_AS(-1, int, openat, (int at, const char *name, int flags, mode_t mode),
        __real_openat(at, name, flags, mode))
FAIL_AS(-1, int, open, (const char *path, int flags, mode_t mode), __real_open(path, flags, mode))
FAIL_AS(-1, int, renameat, (int a, const char *from, int b, const char *to),
        __real_renameat(a, from, b, to))
FAIL_AS(-1, int, unlinkat, (int at, const char *name, int flags), __real_unlinkat(at, name, flags))
FAIL_AS(-1, int, mkdir, (const char *path, mode_t mode), __real_mkdir(path, mode))
FAIL_AS(-1, pid_t, fork, (void), __real_fork())
FAIL_AS(-1, int, memfd_create, (const char *name, unsigned flags), __real_memfd_create(name, flags))
FAIL_AS(NULL, void *, realloc, (void *block, size_t size), __real_realloc(block, size))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

static bool finalize(const struct own_snapshot *own, GError **error) {
    AUTO(snapshot) snapshot = snapshot_open(own->store, OWN_ID, error);
    return snapshot && finalize_snapshot(snapshot, NULL, error);
}

static GBytes *part_of(const struct own_snapshot *own, const char *name) {
    AUTO(snapshot) snapshot = snapshot_open(own->store, OWN_ID, NULL);
    return snapshot_read_part(snapshot, name, NULL);
}

/* The stack is cut short of libc, whose debug data would make each round slow. */
static void add_short_stack(struct own_snapshot *own) {
    g_autofree struct user_stack *stack = own_stack_capture();
    stack->bytes = (uint32_t)((uintptr_t)__builtin_dwarf_cfa() - stack->address);
    own_snapshot_add_stack(own, OWN_PID, 1, stack);
    own_snapshot_store(own);
}

static void go_wrong_at(const struct own_snapshot *own, int step, bool fatal) {
    pid_t child = fatal ? fork() : 0;
    if (child > 0) {
        assert_int_equal(waitpid(child, NULL, 0), child);
        return;
    }
    fault->victim = fatal ? getpid() : 0;
    fault->countdown = step;
    g_autoptr(GError) error = NULL;
    bool done = finalize(own, &error);
    if (fatal)
        _exit(0);
    assert_true(done ? !error : strstr(error->message, OWN_ID) != NULL);
}

static void try_each_step(struct own_snapshot *own, bool fatal) {
    add_short_stack(own);
    assert_true(finalize(own, NULL));
    g_autoptr(GBytes) unwound = part_of(own, PART_UNWOUND);
    g_autoptr(GBytes) names = part_of(own, PART_NAMES);
    assert_non_null(memmem(g_bytes_get_data(names, NULL), g_bytes_get_size(names), "own_snapshot.c",
                           strlen("own_snapshot.c")));

    int step = 0;
    for (bool struck = true; struck;) {
        own_snapshot_store(own);
        go_wrong_at(own, ++step, fatal);
        struck = atomic_exchange(&fault->countdown, 0) <= 0;
        g_autoptr(GError) error = NULL;
        if (!finalize(own, &error))
            fail_msg("after a fault at step %d: %s", step, error->message);
        g_autoptr(GBytes) unwound_again = part_of(own, PART_UNWOUND);
        g_autoptr(GBytes) names_again = part_of(own, PART_NAMES);
        g_autoptr(GBytes) secrets = part_of(own, PART_STACKS);
        if (!g_bytes_equal(unwound, unwound_again) || !g_bytes_equal(names, names_again) || secrets)
            fail_msg("the result differs after a fault at step %d", step);
    }
    assert_true(step > 30);
}

static void a_failure_at_any_step_loses_nothing(void **state) {
    try_each_step(*state, false);
}

static void death_at_any_step_loses_nothing(void **state) {
    try_each_step(*state, true);
}

static void a_forked_writers_draft_is_in_nobodys_way(void **state) {
    const struct own_snapshot *own = *state;
    AUTO_FD folder = open(own->store, O_RDONLY | O_CLOEXEC, 0);
    g_autoptr(GBytes) content = g_bytes_new_static("text", 4);
    assert_true(file_publish_at(folder, "part", content, 0600, NULL));
    pid_t child = fork();
    if (child == 0) {
        /* The first step creates the draft. */
        fault->victim = getpid();
        fault->countdown = 2;
        _exit(file_publish_at(folder, "part", content, 0600, NULL));
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    assert_true(file_publish_at(folder, "part", content, 0600, NULL));
}

/* The checksum is right, so only the parsers stand between these bytes and the readers. */
static void tamper(struct snapshot *snapshot, const char *name, GRand *random) {
    g_autoptr(GBytes) original = snapshot_read_part(snapshot, name, NULL);
    size_t size = g_bytes_get_size(original);
    size_t refused = 0;
    for (size_t at = 0; at + 4 <= MIN(size, 256); at += 4) {
        g_autofree char *bytes = g_memdup2(g_bytes_get_data(original, NULL), size);
        uint32_t value = g_rand_boolean(random) ? UINT32_MAX : g_rand_int(random);
        memcpy(bytes + at, &value, sizeof value);
        assert_true(snapshot_write_part(snapshot, name, bytes, size, NULL));
        g_autoptr(GError) error = NULL;
        if (stacks_load(snapshot, &error))
            g_free(stack_text(snapshot, 1));
        else
            refused += strstr(error->message, "corrupt") != NULL;
    }
    assert_true(refused >= 3);
    assert_true(snapshot_write_part(snapshot, name, g_bytes_get_data(original, NULL), size, NULL));
}

static void parts_that_claim_too_much_are_refused(void **state) {
    add_short_stack(*state);
    AUTO(snapshot) snapshot = own_snapshot_finalize(*state);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    tamper(snapshot, PART_UNWOUND, random);
    tamper(snapshot, PART_NAMES, random);
}

static void a_pack_cut_anywhere_is_refused(void **state) {
    struct own_snapshot *own = *state;
    add_short_stack(own);
    AUTO(snapshot) snapshot = own_snapshot_finalize(own);
    g_autofree char *path = g_build_filename(own->store, "pack", NULL);
    assert_true(pack_snapshot(snapshot, path, NULL));
    AUTO(snapshot) whole = pack_open(path, NULL);
    assert_true(stacks_load(whole, NULL));

    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC, 0);
    for (off_t size = lseek(fd, 0, SEEK_END) - 1; size >= 0; size -= 1 + size / 16) {
        assert_int_equal(truncate(path, size), 0);
        g_autoptr(GError) error = NULL;
        assert_null(pack_open(path, &error));
        assert_non_null(strstr(error->message, size < 16 ? "not a pack" : "truncated"));
    }
}

static GBytes *hang(G_GNUC_UNUSED const void *argument, G_GNUC_UNUSED GError **error) {
    pause();
    return NULL;
}

static GBytes *crash(G_GNUC_UNUSED const void *argument, G_GNUC_UNUSED GError **error) {
    abort();
}

static void a_reader_hangs_or_crashes_alone(G_GNUC_UNUSED void **state) {
    g_autoptr(GError) hung = NULL;
    g_autoptr(GError) crashed = NULL;
    assert_null(run_isolated(hang, NULL, MILLISECOND_NS, NULL, &hung));
    assert_null(run_isolated(crash, NULL, 60 * SECOND_NS, NULL, &crashed));
    assert_int_equal(hung->code, ETIME);
    assert_non_null(strstr(crashed->message, "crashed"));
}

int main(void) {
    fault = mmap(NULL, sizeof *fault, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const struct CMUnitTest tests[] = {
        OWN_TEST(a_failure_at_any_step_loses_nothing),
        OWN_TEST(death_at_any_step_loses_nothing),
        OWN_TEST(a_forked_writers_draft_is_in_nobodys_way),
        OWN_TEST(parts_that_claim_too_much_are_refused),
        OWN_TEST(a_pack_cut_anywhere_is_refused),
        cmocka_unit_test(a_reader_hangs_or_crashes_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
