#include "capture/bpf/loader.h"

#include <bpf/btf.h>
#include <errno.h>
#include <sys/stat.h>

#include "common/error.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"
/* Shows libbpf's messages, and so the verifier's. */
#define DEBUG_VARIABLE "SPIKED_DEBUG_BPF"

bool fail_privileged(GError **error, int code, const char *action) {
    if (code == EPERM || code == EACCES)
        error_set(error, 0,
                  "not permitted to %s; run as root, or with CAP_SYS_ADMIN, CAP_SYS_PTRACE, "
                  "CAP_DAC_READ_SEARCH and CAP_SYSLOG",
                  action);
    else
        error_set(error, 0,
                  "cannot %s: %s; eBPF capture needs Linux 6.1 or later with BPF and perf events "
                  "(" DEBUG_VARIABLE "=1 shows details)",
                  action, g_strerror(code));
    return false;
}

static bool has_resume_tracepoint(const struct btf *types) {
    return btf__find_by_name_kind(types, "btf_trace_sched_exit_tp", BTF_KIND_TYPEDEF) > 0;
}

static bool choose_resume_hook(struct programs *programs, GError **error) {
    struct btf *types = btf__parse_raw(KERNEL_TYPES);
    if (!types)
        return fail(error, "cannot read " KERNEL_TYPES "; eBPF capture needs a kernel built with "
                           "CONFIG_DEBUG_INFO_BTF, and /sys mounted");
    bool has_tracepoint = has_resume_tracepoint(types);
    btf__free(types);
    bpf_program__set_autoload(programs->progs.on_resume, has_tracepoint);
    bpf_program__set_autoload(programs->progs.on_finish_switch, !has_tracepoint);
    return true;
}

static bool prepare(struct programs *programs, uint64_t buffer_bytes, GError **error) {
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) != 0)
        return fail_errno(error, errno, "cannot find this process in /proc");
    programs->rodata->pid_namespace = (uint32_t) namespace.st_ino;
    programs->rodata->buffer_bytes = buffer_bytes;
    bpf_map__set_max_entries(programs->maps.records, (uint32_t)buffer_bytes);
    if (!choose_resume_hook(programs, error))
        return false;
    if (programs__load(programs) == 0)
        return true;
    /* Here EACCES is the verifier's answer; a missing privilege gives EPERM. */
    return fail_privileged(error, errno == EACCES ? EINVAL : errno,
                           "load the eBPF capture programs");
}

struct programs *programs_load(uint64_t buffer_bytes, GError **error) {
    if (!g_getenv(DEBUG_VARIABLE))
        libbpf_set_print(NULL);
    struct programs *programs = programs__open();
    if (!programs) {
        fail_privileged(error, errno, "open the eBPF capture programs");
        return NULL;
    }
    if (!prepare(programs, buffer_bytes, error)) {
        programs__destroy(programs);
        return NULL;
    }
    return programs;
}

static bool attach_resume_hook(struct programs *programs, const struct kallsyms *kallsyms,
                               GError **error) {
    if (bpf_program__autoload(programs->progs.on_resume)) {
        programs->links.on_resume = bpf_program__attach(programs->progs.on_resume);
        return programs->links.on_resume || fail_privileged(error, errno, "trace the scheduler");
    }
    const char *function = kallsyms_spelling(kallsyms, "finish_task_switch");
    if (!function)
        return fail(error, "/proc/kallsyms does not list finish_task_switch; eBPF capture needs "
                           "that file readable, and a kernel with CONFIG_KALLSYMS");
    programs->links.on_finish_switch =
        bpf_program__attach_kprobe(programs->progs.on_finish_switch, false, function);
    return programs->links.on_finish_switch ||
           fail_privileged(error, errno, "put a kprobe on the scheduler");
}

bool programs_attach(struct programs *programs, const struct kallsyms *kallsyms, GError **error) {
#define HOOK(name) \
    { programs->progs.name, &programs->links.name }
    const struct {
        struct bpf_program *program;
        struct bpf_link **link;
    } hooks[] = {HOOK(on_task_exit), HOOK(on_exec),   HOOK(on_rename), HOOK(on_new_task),
                 HOOK(on_signal),    HOOK(on_waking), HOOK(on_switch)};
#undef HOOK

    if (!attach_resume_hook(programs, kallsyms, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(hooks); i++) {
        *hooks[i].link = bpf_program__attach(hooks[i].program);
        if (!*hooks[i].link)
            return fail_privileged(error, errno, "trace the scheduler");
    }
    return true;
}
