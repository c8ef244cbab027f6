#include "capture/capture.h"

#include "capture/bpf/source.h"
#include "capture/unprivileged/source.h"
#include "common/log.h"

static struct capture *open_best(const struct capture_request *request, GError **error) {
    g_autoptr(GError) no_bpf = NULL;
    struct capture *capture = bpf_source_open(request, &no_bpf);
    if (capture)
        return capture;

    g_autoptr(GError) no_perf = NULL;
    g_autofree char *for_bpf =
        g_strdup_printf("eBPF sees the rest, but failed: %s.", no_bpf->message);
    capture = unprivileged_source_open(CAPTURE_PERF, request, for_bpf, &no_perf);
    if (capture)
        return capture;

    g_autofree char *for_both =
        g_strdup_printf("perf takes samples, but failed: %s. %s", no_perf->message, for_bpf);
    return unprivileged_source_open(CAPTURE_PROC, request, for_both, error);
}

static struct capture *open_chosen(enum capture_choice choice,
                                   const struct capture_request *request, GError **error) {
    if (choice == CAPTURE_AUTO)
        return open_best(request, error);
    if (choice == CAPTURE_BPF)
        return bpf_source_open(request, error);
    return unprivileged_source_open(
        choice, request, "This source was asked for; --capture bpf sees the rest, and needs root.",
        error);
}

struct capture *capture_open(enum capture_choice choice, const struct capture_request *request,
                             GError **error) {
    struct capture *capture = open_chosen(choice, request, error);
    if (capture)
        log_info("capturing with %s%s%s", capture->name, *capture->limits ? ": " : "",
                 capture->limits);
    return capture;
}
