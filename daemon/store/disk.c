/* Work in progress has a name of the form ".KIND-HOST-RANDOM". Daemons hold a shared lock on the
 * store while such a name exists, so whoever gets the exclusive lock knows that the names of its
 * own host are leftovers. Locks on a folder do not reach other hosts. */
#include "store/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/files.h"
#include "common/window_info.h"
#include "contract/snapshot.h"

#define SCRATCH_PREFIX ".scratch-"
#define REPLACED_PREFIX ".replaced-"
#define RETRY_MARK ".retry-%d"
#define FOREIGN_LEFTOVER_SECONDS 3600
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static char *scratch_prefix(void) {
    return g_strdup_printf(SCRATCH_PREFIX "%08x-", g_str_hash(g_get_host_name()));
}

static char *scratch_name(void) {
    g_autofree char *prefix = scratch_prefix();
    return g_strdup_printf("%s%08x%08x", prefix, g_random_int(), g_random_int());
}

/* A descriptor that holds the lock, or -1. A file system without locks grants every one. */
static int lock_at(int folder, const char *name, int operation) {
    AUTO_FD fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && flock(fd, operation) < 0 && errno == EWOULDBLOCK)
        return -1;
    return fd_steal(&fd);
}

/* Closing is not enough while a child that has yet to execute shares the descriptor. */
void claim_release(struct claim *claim) {
    if (claim->lock >= 0)
        flock(claim->lock, LOCK_UN);
    fd_close(&claim->lock);
}

static struct store_owner owner_of(int store) {
    struct stat status;
    if (geteuid() != 0 || fstat(store, &status) < 0 || status.st_uid == 0)
        return (struct store_owner){0};
    return (struct store_owner){.user = status.st_uid, .group = status.st_gid};
}

static int create_store(const char *path, gid_t group) {
    g_autofree char *parent = g_path_get_dirname(path);
    if (g_mkdir_with_parents(parent, STORE_FOLDER_MODE) < 0)
        return -1;
    bool created = mkdir(path, STORE_FOLDER_MODE) == 0;
    if (!created && errno != EEXIST)
        return -1;
    int store = open(path, FOLDER_FLAGS);
    if (created && group != (gid_t)-1 && fchown(store, (uid_t)-1, group) == 0)
        fchmod(store, S_ISGID | STORE_FOLDER_MODE);
    return store;
}

int disk_open(const char *path, gid_t group, GError **error) {
    int store = open(path, FOLDER_FLAGS);
    if (store < 0 && errno == ENOENT)
        store = create_store(path, group);
    if (store < 0)
        error_set(error, errno, "cannot open the store %s", path);
    return store;
}

static bool hand_over(int folder, const char *name, struct store_owner owner, GError **error) {
    return owner.user == 0 ||
           fchownat(folder, name, owner.user, owner.group, AT_SYMLINK_NOFOLLOW) == 0 ||
           fail_errno(error, errno, "cannot give it to the store's owner");
}

static bool write_part(int folder, const char *name, GBytes *content, mode_t mode,
                       struct store_owner owner, GError **error) {
    return !content || (file_create_at(folder, name, content, mode, error) &&
                        hand_over(folder, name, owner, error));
}

static bool sync_folder(int folder, GError **error) {
    return fsync(folder) == 0 || errno == EINVAL || fail_errno(error, errno, "cannot sync it");
}

static bool fill(int store, const char *name, const struct draft *draft, struct claim *claim,
                 GError **error) {
    if (mkdirat(store, name, STORE_FOLDER_MODE) < 0)
        return fail_errno(error, errno, "cannot create its folder");
    AUTO_FD folder = openat(store, name, FOLDER_FLAGS | O_NOFOLLOW);
    if (folder < 0)
        return fail_errno(error, errno, "cannot open its folder");

    struct store_owner owner = claim->owner;
    g_autoptr(GBytes) mark = draft->deferred ? g_bytes_new_static("", 0) : NULL;
    if (!write_part(folder, PART_WINDOW, draft->window_part, STORE_FILE_MODE, owner, error) ||
        !write_part(folder, PART_STACKS, draft->stacks_part, STORE_SECRET_MODE, owner, error) ||
        !write_part(folder, SNAPSHOT_DEFERRED, mark, STORE_FILE_MODE, owner, error))
        return false;
    claim->lock = lock_at(folder, PART_WINDOW, LOCK_EX | LOCK_NB);
    return hand_over(folder, ".", owner, error) && sync_folder(folder, error);
}

/* For file systems that cannot exchange, such as NFS. Cleaning up undoes a half-done swap. */
static int exchange_in_steps(int store, const char *name, const char *id) {
    g_autofree char *aside = g_strconcat(REPLACED_PREFIX, id, NULL);
    if (renameat(store, id, store, aside) < 0)
        return errno;
    if (renameat(store, name, store, id) < 0) {
        int failure = errno;
        renameat(store, aside, store, id);
        return failure;
    }
    renameat(store, aside, store, name);
    return 0;
}

/* An earlier version of the snapshot ends up under `name`. */
static bool put_in_place(int store, const char *name, const char *id, GError **error) {
    int failure = renameat(store, name, store, id) < 0 ? errno : 0;
    if (failure == ENOTEMPTY || failure == EEXIST) {
        failure = renameat2(store, name, store, id, RENAME_EXCHANGE) < 0 ? errno : 0;
        if (failure == EINVAL)
            failure = exchange_in_steps(store, name, id);
    }
    return failure == 0 || fail_errno(error, failure, "cannot rename its folder");
}

bool disk_publish(int store, const struct draft *draft, struct claim *ret, GError **error) {
    G_GNUC_UNUSED AUTO_FD working = lock_at(store, ".", LOCK_SH);
    g_autofree char *name = scratch_name();
    struct claim claim = {.lock = -1, .owner = owner_of(store)};
    bool published = fill(store, name, draft, &claim, error) &&
                     put_in_place(store, name, draft->id, error) && sync_folder(store, error);
    folder_remove_at(store, name);
    if (published)
        *ret = claim;
    else
        claim_release(&claim);
    return published;
}

/* Counted before the try, so that a snapshot that takes the daemon down with it counts too. */
static bool count_retry(int folder) {
    for (int retry = 1; retry <= FINALIZE_RETRIES_MAX; retry++) {
        g_autofree char *name = g_strdup_printf(RETRY_MARK, retry);
        AUTO_FD fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, STORE_FILE_MODE);
        if (fd >= 0)
            return true;
    }
    return false;
}

bool disk_claim_for_retry(int store, const char *id, struct claim *ret) {
    AUTO_FD folder = openat(store, id, FOLDER_FLAGS | O_NOFOLLOW);
    AUTO_FD lock = lock_at(folder, PART_WINDOW, LOCK_EX | LOCK_NB);
    if (lock < 0 || faccessat(folder, SNAPSHOT_SUMMARY, F_OK, 0) == 0 ||
        faccessat(folder, SNAPSHOT_DEFERRED, F_OK, 0) == 0 || !count_retry(folder))
        return false;
    *ret = (struct claim){.lock = fd_steal(&lock), .owner = owner_of(store)};
    return true;
}

void disk_refund_retry(int store, const char *id) {
    for (int retry = FINALIZE_RETRIES_MAX; retry > 0; retry--) {
        g_autofree char *name = g_strdup_printf("%s/" RETRY_MARK, id, retry);
        if (unlinkat(store, name, 0) == 0)
            return;
    }
}

bool disk_evict(int store, const char *id) {
    G_GNUC_UNUSED AUTO_FD working = lock_at(store, ".", LOCK_SH);
    g_autofree char *window = g_build_filename(id, PART_WINDOW, NULL);
    AUTO_FD lock = lock_at(store, window, LOCK_EX | LOCK_NB);
    if (lock < 0 && errno == EWOULDBLOCK)
        return false;
    fd_close(&lock); /* NFS cannot remove a folder with an open file in it */

    g_autofree char *name = scratch_name();
    if (renameat(store, id, store, name) == 0) {
        folder_remove_at(store, name);
        return true;
    }
    /* A full disk may have no room even for the new name. */
    return errno == ENOENT || ((errno == ENOSPC || errno == EDQUOT) && folder_remove_at(store, id));
}

static bool is_long_untouched(int store, const char *name) {
    struct stat status;
    return fstatat(store, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_ctime + FOREIGN_LEFTOVER_SECONDS < time(NULL);
}

void disk_remove_leftovers(int store) {
    AUTO_FD alone = lock_at(store, ".", LOCK_EX | LOCK_NB);
    g_autoptr(DIR) listing = alone < 0 ? NULL : folder_list_at(store, ".");
    if (!listing)
        return;
    g_autofree char *ours = scratch_prefix();
    for (const char *name = folder_next(listing); name; name = folder_next(listing)) {
        if (g_str_has_prefix(name, REPLACED_PREFIX)) {
            const char *id = name + strlen(REPLACED_PREFIX);
            if (snapshot_id_is_valid(id) && renameat(store, name, store, id) < 0 &&
                faccessat(store, id, F_OK, 0) == 0)
                folder_remove_at(store, name);
        } else if (g_str_has_prefix(name, ours) ||
                   (g_str_has_prefix(name, SCRATCH_PREFIX) && is_long_untouched(store, name))) {
            folder_remove_at(store, name);
        }
    }
}
