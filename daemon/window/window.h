/* Cutting a snapshot out of the ring. */
#pragma once

#include "store/store.h"
#include "window/request.h"

/* NULL with an error. */
struct window *window_cut(const struct window_request *request, GError **error);
