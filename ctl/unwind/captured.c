#include "unwind/captured.h"

#include "common/error.h"
#include "snapshot/layout.h"

GPtrArray *captured_stacks_parse(GBytes *payload, GError **error) {
    g_autoptr(GPtrArray) stacks = g_ptr_array_new();
    for (struct layout_reader reader = layout_read(payload); reader.left > 0;) {
        const struct stored_stack *stored = layout_take(&reader, 1, sizeof *stored);
        const struct user_stack *stack = layout_take(&reader, 1, sizeof *stack);
        if (!stack || stack->bytes % 8 != 0 ||
            !layout_take(&reader, user_stack_size(stack) - sizeof *stack, 1)) {
            error_set(error, 0, "its part 'stacks' is corrupt (bad stack %u)", stacks->len + 1);
            return NULL;
        }
        g_ptr_array_add(stacks, (gpointer)stored);
    }
    return g_steal_pointer(&stacks);
}
