/* Fails, or dies at, each step of a write in turn. */
/* link: -Wl,--wrap=write,--wrap=fsync,--wrap=mkdirat,--wrap=openat,--wrap=unlinkat */
/* link: -Wl,--wrap=renameat,--wrap=renameat2 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "common/auto.h"
#include "common/files.h"
#include "daemon_rig.h"
#include "store/disk.h"

#define ID "20260301-031207-9f3a61c2"

static struct {
    int countdown; /* the step that goes wrong; 0 for none */
    bool fatal;
    bool cannot_exchange;
} fault;

static bool strikes(void) {
    if (fault.countdown == 0 || --fault.countdown > 0)
        return false;
    if (fault.fatal)
        raise(SIGKILL);
    errno = ENOSPC;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, name, parameters, ...)                   \
    type __real_##name parameters;                          \
    type __wrap_##name parameters;                          \
    type __wrap_##name parameters {                         \
        return strikes() ? -1 : __real_##name(__VA_ARGS__); \
    }

/* Short writes, so that a part can be left half written. */
WRAP(ssize_t, write, (int fd, const void *bytes, size_t size), fd, bytes, MIN(size, 2))
WRAP(int, fsync, (int fd), fd)
WRAP(int, mkdirat, (int at, const char *name, mode_t mode), at, name, mode)
WRAP(int, openat, (int at, const char *name, int flags, mode_t mode), at, name, flags, mode)
WRAP(int, unlinkat, (int at, const char *name, int flags), at, name, flags)
WRAP(int, renameat, (int a, const char *from, int b, const char *to), a, from, b, to)
/* Flags that the kernel does not know give the error of a file system that cannot exchange. */
WRAP(int, renameat2, (int a, const char *from, int b, const char *to, unsigned flags), a, from, b,
     to, fault.cannot_exchange ? ~0U : flags)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool publish(const char *content) {
    g_autoptr(GBytes) part = g_bytes_new_static(content, strlen(content));
    struct draft draft = {.id = ID, .window_part = part, .stacks_part = part};
    struct claim claim = {.lock = -1};
    g_autoptr(GError) error = NULL;
    bool published = disk_publish(rig.folder, &draft, &claim, &error);
    fd_close(&claim.lock);
    if (!published)
        assert_mentions(error->message, "No space left");
    return published;
}

/* The content of the snapshot, having checked that it is whole; "" if there is none. */
static const char *whole_version(void) {
    if (!rig_has(ID))
        return "";
    g_autofree char *window = file_text_at(rig.folder, ID "/window", 100);
    const char *version = g_strcmp0(window, "old") == 0 ? "old" : "new";
    assert_file_holds(ID "/window", version);
    assert_file_holds(ID "/stacks", version);
    return version;
}

/* Whether it reached the step. */
static bool publish_with_fault(int step, bool fatal) {
    if (!fatal) {
        fault.countdown = step;
        bool published = publish("new");
        bool reached = fault.countdown == 0;
        fault.countdown = 0;
        if (published)
            assert_string_equal(whole_version(), "new");
        return reached;
    }
    pid_t daemon = fork();
    if (daemon == 0) {
        fault.countdown = step;
        fault.fatal = true;
        _exit(!publish("new"));
    }
    int status = 0;
    waitpid(daemon, &status, 0);
    assert_true(status == 0 || WTERMSIG(status) == SIGKILL);
    return status != 0;
}

static void try_every_step(const char *before, bool fatal) {
    int step = 1;
    for (bool reached = true; reached; step++) {
        folder_remove_at(rig.folder, ID);
        assert_true(!*before || publish(before));
        reached = publish_with_fault(step, fatal);
        if (!fault.cannot_exchange)
            assert_true(*whole_version() || !*before);

        disk_remove_leftovers(rig.folder);
        const char *version = whole_version();
        assert_true(strcmp(version, before) == 0 || strcmp(version, "new") == 0);
        assert_folder_holds(".", *version ? ID : "");
    }
    assert_true(step > 15);
    assert_string_equal(whole_version(), "new");
}

static void a_first_version_is_whole_or_absent(void **state G_GNUC_UNUSED) {
    try_every_step("", false);
    try_every_step("", true);
}

static void a_published_version_is_never_lost(void **state G_GNUC_UNUSED) {
    try_every_step("old", false);
    try_every_step("old", true);
}

static void nor_where_names_cannot_be_exchanged(void **state G_GNUC_UNUSED) {
    fault.cannot_exchange = true;
    try_every_step("old", false);
    try_every_step("old", true);
    fault.cannot_exchange = false;
}

static void the_work_of_other_daemons_is_no_leftover(void **state G_GNUC_UNUSED) {
    rig_write(".scratch-0ther0st-1/window", "on another host");
    publish_with_fault(6, true);
    AUTO_FD writing = openat(rig.folder, ".", O_RDONLY | O_CLOEXEC);
    flock(writing, LOCK_SH);
    disk_remove_leftovers(rig.folder);
    g_autoptr(DIR) listing = folder_list_at(rig.folder, ".");
    assert_true(folder_next(listing) && folder_next(listing));

    fd_close(&writing);
    disk_remove_leftovers(rig.folder);
    assert_folder_holds(".", ".scratch-0ther0st-1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(a_first_version_is_whole_or_absent),
        rig_test(a_published_version_is_never_lost),
        rig_test(nor_where_names_cannot_be_exchanged),
        rig_test(the_work_of_other_daemons_is_no_leftover),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
