#include "capture/bpf/wait_hooks.h"

#include <errno.h>

#include "arch/arch.h"
#include "runtime/thread.h"

static const char *const probed_calls[] = ARCH_PROBED_EVENT_WAITS;

struct wait_hooks {
    struct bpf_link *tracepoint;
    struct bpf_link *kprobes[G_N_ELEMENTS(probed_calls)];
};

static void remove_kprobes(struct wait_hooks *hooks) {
    for (size_t i = 0; probed_calls[i]; i++)
        g_clear_pointer(&hooks->kprobes[i], bpf_link__destroy);
}

static bool add_kprobes(struct wait_hooks *hooks, const struct bpf_program *program) {
    for (size_t i = 0; probed_calls[i]; i++) {
        hooks->kprobes[i] = bpf_program__attach_ksyscall(program, probed_calls[i], NULL);
        if (!hooks->kprobes[i]) {
            remove_kprobes(hooks);
            break;
        }
    }
    return hooks->kprobes[0] != NULL;
}

struct wait_hooks *wait_hooks_attach(struct programs *programs, GError **error) {
    g_autofree struct wait_hooks *hooks = g_new0(struct wait_hooks, 1);
    if (add_kprobes(hooks, programs->progs.on_event_wait))
        return g_steal_pointer(&hooks);
    hooks->tracepoint = bpf_program__attach(programs->progs.on_syscall);
    if (hooks->tracepoint)
        return g_steal_pointer(&hooks);
    fail_privileged(error, errno, "trace system calls");
    return NULL;
}

static void *dismantle(void *hooks) {
    remove_kprobes(hooks);
    g_free(hooks);
    return NULL;
}

void wait_hooks_free(struct wait_hooks *hooks) {
    if (!hooks)
        return;
    bpf_link__destroy(hooks->tracepoint);
    /* The kernel waits for several grace periods as it removes each. */
    g_autoptr(GThread) thread =
        hooks->kprobes[0] ? thread_start("unhook", dismantle, hooks, NULL) : NULL;
    if (!thread)
        dismantle(hooks);
}
