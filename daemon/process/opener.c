#include "process/opener.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Takes an O_PATH descriptor. Only now is the file really opened, since opening a device acts.
 * O_NONBLOCK keeps a lease on it from holding us up. */
static int open_regular(int handle, struct stat *status) {
    AUTO_FD path_fd = handle;
    if (path_fd < 0 || fstat(path_fd, status) != 0 || !S_ISREG(status->st_mode))
        return -1;
    char link[32];
    g_snprintf(link, sizeof link, "/proc/self/fd/%d", path_fd);
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int open_linked(int folder, const char *link, struct stat *ret_status) {
    return open_regular(openat(folder, link, O_PATH | O_CLOEXEC), ret_status);
}

int open_mapped(int thread_folder, uint64_t start, uint64_t end, struct stat *ret_status) {
    char link[64];
    g_snprintf(link, sizeof link, "map_files/%" PRIx64 "-%" PRIx64, start, end);
    return open_linked(thread_folder, link, ret_status);
}

static int open_below(int folder, const char *root, const char *path, struct stat *status) {
    AUTO_FD root_fd = openat(folder, root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS,
    };
    if (root_fd < 0)
        return -1;
    return open_regular((int)syscall(SYS_openat2, root_fd, path, &how, sizeof how), status);
}

static bool is_the_file(int *fd, const struct stat *status, const struct region *region,
                        bool compares_devices) {
    if (*fd >= 0 && status->st_ino == region->inode &&
        (!compares_devices || status->st_dev == region->device))
        return true;
    fd_close(fd);
    return false;
}

/* The path comes first because it takes no lock of the process. Overlays and btrfs give one file
 * two device numbers, so there the mapping itself must vouch for it, or failing that its inode. */
int open_region(int folder, const struct region *region, struct stat *ret_status) {
    AUTO_FD thread = proc_open_live_thread(folder);
    int fd = open_below(thread, "root", region->path, ret_status);
    if (is_the_file(&fd, ret_status, region, true))
        return fd;
    fd = open_mapped(thread, region->start, region->end, ret_status);
    if (is_the_file(&fd, ret_status, region, false))
        return fd;
    fd = open_below(thread, "root", region->path, ret_status);
    if (is_the_file(&fd, ret_status, region, false))
        return fd;
    fd = open_linked(thread, "exe", ret_status);
    if (is_the_file(&fd, ret_status, region, true))
        return fd;
    fd = open_below(AT_FDCWD, "/", region->path, ret_status);
    return is_the_file(&fd, ret_status, region, true) ? fd : -1;
}

int open_perf_map(int folder, const struct proc_identity *identity, bool shares_our_mounts,
                  struct stat *ret_status) {
    char path[32];
    g_snprintf(path, sizeof path, "/tmp/perf-%u.map", identity->inner_pid);
    AUTO_FD thread = proc_open_live_thread(folder);
    AUTO_FD fd = thread < 0 && shares_our_mounts ? open_below(AT_FDCWD, "/", path, ret_status)
                                                 : open_below(thread, "root", path, ret_status);
    bool is_its_own = fd >= 0 && ret_status->st_uid == identity->user && ret_status->st_nlink == 1;
    return is_its_own ? fd_steal(&fd) : -1;
}

int open_vdso(struct stat *ret_status) {
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    AUTO_FD fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return -1;
    size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    bool is_written = write(fd, image, size) == (ssize_t)size && fstat(fd, ret_status) == 0;
    return is_written ? fd_steal(&fd) : -1;
}
