#include "window/describe.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#include "arch/arch.h"
#include "common/clock.h"
#include "common/files.h"
#include "process/process.h"

static char *read_boot_id(void) {
    char *text = file_text_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64);
    return text ? g_strchomp(text) : g_strdup("");
}

void name_spike(struct spike *spike, const char *watch, uint64_t started_ns) {
    g_autofree char *boot_id = read_boot_id();
    g_autofree char *identity = g_strdup_printf("%s %s %u %u %" PRIu64, boot_id, watch, spike->pid,
                                                spike->tid, spike->begin_ns);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    time_t seconds = (time_t)(started_ns / SECOND_NS);
    struct tm date = {0};
    gmtime_r(&seconds, &date);
    size_t length = strftime(spike->id, sizeof spike->id, "%Y%m%d-%H%M%S-", &date);
    g_strlcpy(spike->id + length, hash, sizeof spike->id - length);
}

static void describe_host(struct window_info *info, const struct capture *capture) {
    struct utsname host = {0};
    uname(&host);
    info->architecture = g_strdup(ARCH_NAME);
    info->capture = g_strdup(capture->name);
    info->capture_limits = g_strdup(capture->limits);
    info->host = g_strdup(host.nodename);
    info->kernel = g_strdup(host.release);
    info->boot_id = read_boot_id();
}

struct window_info *describe_window(const struct window_request *request) {
    const struct spike *spike = request->spike;
    struct window_info *info = window_info_new();
    describe_host(info, request->capture);
    info->id = g_strdup(spike->id);
    info->watch = g_strdup(request->watch);
    info->options = watch_options_copy(request->options);
    info->name = g_strdup(*spike->name ? spike->name : trigger_kind_name(spike->trigger));
    info->trigger = spike->trigger;
    info->pid = spike->pid;
    info->tid = spike->tid;
    info->begin_ns = spike->begin_ns;
    info->end_ns = spike->end_ns;
    info->window_begin_ns = request->begin_ns;
    info->window_end_ns = request->end_ns;
    info->started_ns = request->started_ns;
    info->threshold_ns = spike->threshold_ns;
    info->typical_ns = spike->typical_ns;
    info->ongoing = spike->ongoing;
    info->at_least = spike->at_least;
    info->lost_records = request->lost_records;

    const struct process *process = process_find(request->processes, spike->pid);
    info->process = g_strdup(process ? process->identity.name : "");
    if (process) {
        info->inner_pid = process->identity.inner_pid;
        info->pid_namespace = process->identity.pid_namespace;
        info->mount_namespace = process->identity.mount_namespace;
        info->thread_count = g_hash_table_size(process->threads);
    }
    return info;
}
