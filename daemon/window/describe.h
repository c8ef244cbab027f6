/* What a snapshot says about itself and its host. */
#pragma once

#include "common/window_info.h"
#include "window/request.h"

/* Sets the spike's id. A daemon that is restarted finds the same id for the same spike. */
void name_spike(struct spike *spike, const char *watch, uint64_t started_ns);

/* All but its thread, modules, kernel symbols and omissions. */
struct window_info *describe_window(const struct window_request *request);
