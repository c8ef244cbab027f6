#include "capture/capture.h"

#include "capture/bpf/source.h"
#include "common/error.h"

struct capture *capture_open(enum capture_choice choice, const struct capture_request *request,
                             GError **error) {
    if (choice == CAPTURE_AUTO || choice == CAPTURE_BPF)
        return bpf_source_open(request, error);
    error_set(error, 0, "this build captures with eBPF only; use --capture bpf");
    return NULL;
}
