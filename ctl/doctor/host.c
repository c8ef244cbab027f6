#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "common/files.h"
#include "common/installation.h"
#include "doctor/checkup.h"

#define SETTING_BYTES_MAX 65536
#define USE_THE_SERVICE "use sudo, or the spiked service as a member of the group spiked"

static char *read_setting(const char *path) {
    char *text = file_text_at(AT_FDCWD, path, SETTING_BYTES_MAX);
    return text ? g_strstrip(text) : NULL;
}

static int64_t kernel_setting(const char *name) {
    g_autofree char *path = g_strconcat("/proc/sys/kernel/", name, NULL);
    g_autofree char *text = read_setting(path);
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static bool has_capability(unsigned capability) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static void gather_facts(struct checkup *checkup) {
    static const char *const paths[] = {
        "/proc/version",
        "/etc/os-release",
        "/proc/sys/kernel/perf_event_paranoid",
        "/proc/sys/kernel/perf_event_max_sample_rate",
        "/proc/sys/kernel/kptr_restrict",
        "/proc/sys/kernel/yama/ptrace_scope",
        "/sys/kernel/security/lockdown",
        "/sys/devices/system/cpu/online",
        "/sys/devices/system/clocksource/clocksource0/current_clocksource",
        "/proc/self/status",
        "/proc/self/limits",
        "/proc/self/cgroup",
    };
    json_object *files = json_set_object(checkup->facts, "files");
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *text = read_setting(paths[i]);
        json_set_text(files, paths[i], text);
    }
}

static void check_kernel(struct checkup *checkup) {
    struct utsname system = {0};
    uname(&system);
    if (access("/sys/kernel/btf/vmlinux", F_OK) == 0)
        checkup_pass(checkup, "kernel", "Linux %s on %s, with BTF", system.release, system.machine);
    else
        checkup_add(checkup, "kernel", FINDING_WARNING,
                    "boot a kernel with CONFIG_DEBUG_INFO_BTF, or in a container mount /sys",
                    "Linux %s has no /sys/kernel/btf/vmlinux, which bpf capture needs",
                    system.release);

    g_autofree char *lockdown = read_setting("/sys/kernel/security/lockdown");
    if (lockdown && strstr(lockdown, "[confidentiality]"))
        checkup_add(checkup, "kernel", FINDING_WARNING, "boot with lockdown=integrity",
                    "lockdown keeps BPF programs from reading the kernel's memory");
}

static void check_privileges(struct checkup *checkup) {
    bool administers = has_capability(CAP_SYS_ADMIN);
    if (administers && has_capability(CAP_SYS_PTRACE))
        checkup_pass(checkup, "privileges", "this user may watch every process");
    else
        checkup_add(checkup, "privileges", FINDING_WARNING, USE_THE_SERVICE,
                    "without %s, `spikectl run` watches only this user's processes",
                    administers ? "CAP_SYS_PTRACE" : "CAP_SYS_ADMIN");

    int64_t paranoia = kernel_setting("perf_event_paranoid");
    if (!administers && paranoia > 2)
        checkup_add(checkup, "privileges", FINDING_WARNING,
                    "have root run `sysctl kernel.perf_event_paranoid=2`",
                    "perf_event_paranoid is %" G_GINT64_FORMAT ", which forbids CPU samples",
                    paranoia);
    if (!has_capability(CAP_SYS_PTRACE) && kernel_setting("yama/ptrace_scope") > 0)
        checkup_add(checkup, "privileges", FINDING_WARNING,
                    "start the program with `spikectl run -- COMMAND`, or " USE_THE_SERVICE,
                    "Yama keeps this user from reading the stacks of a running process");
    if (administers && (!has_capability(CAP_SYSLOG) || kernel_setting("kptr_restrict") > 1))
        checkup_add(checkup, "symbols", FINDING_WARNING,
                    "grant CAP_SYSLOG, and set kernel.kptr_restrict to 0 or 1",
                    "/proc/kallsyms may hide its addresses, and most causes need kernel names");
}

static void check_collector(struct checkup *checkup) {
    g_autoptr(GError) error = NULL;
    g_autofree char *path = installed_path(INSTALLED_COLLECTOR, &error);
    if (path)
        checkup_pass(checkup, "collector", "%s", path);
    else
        checkup_add(checkup, "collector", FINDING_PROBLEM, error->message,
                    "without libspiked.so no marker reaches the daemon");
}

void check_host(struct checkup *checkup) {
    gather_facts(checkup);
    check_kernel(checkup);
    check_privileges(checkup);
    check_collector(checkup);
}
