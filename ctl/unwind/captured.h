/* The stacks part: user stacks as the daemon copied them. */
#pragma once

#include <glib.h>

#include "common/record.h"
#include "contract/snapshot.h"

/* Its entries, as const struct stored_stack * into the payload. NULL if it is corrupt. */
GPtrArray *captured_stacks_parse(GBytes *payload, GError **error);

static inline const struct user_stack *captured_content(const struct stored_stack *stored) {
    return (const struct user_stack *)(stored + 1);
}
