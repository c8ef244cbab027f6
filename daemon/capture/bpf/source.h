/* The eBPF capture source. It sees everything, and needs privileges. */
#pragma once

#include "capture/capture.h"

struct capture *bpf_source_open(const struct capture_request *request, GError **error);
