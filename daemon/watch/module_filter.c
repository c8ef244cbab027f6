#include "watch/module_filter.h"

#include "arch/arch.h"
#include "common/record.h"
#include "process/address_set.h"

static struct address_set *code_of(const struct mappings *mappings, const GPtrArray *globs) {
    struct address_set *code = address_set_new();
    for (guint i = 0; i < mappings->list->len; i++) {
        const struct mapping *mapping = mapping_at(mappings, i);
        const struct region *region = mapping->region;
        const char *path = region->kind == REGION_ANONYMOUS ? "[jit]" : region->path;
        if (mapping->until_ns == UINT64_MAX && module_matches(globs, path))
            address_set_add(code, region->start, region->end);
    }
    return code;
}

bool module_filter_rejects(const struct watch *watch, struct process *process,
                           const struct user_stack *stack) {
    const struct watch_options *options = watch->options;
    if ((!options->modules->len && !options->excluded_modules->len) ||
        !process->has_listed_mappings)
        return false;
    if (process->filter_changes != process->mappings.changes ||
        process->filter_watch_ns != watch->started_ns) {
        process->filter_changes = process->mappings.changes;
        process->filter_watch_ns = watch->started_ns;
        address_set_free(process->kept_code);
        address_set_free(process->excluded_code);
        process->kept_code = code_of(&process->mappings, options->modules);
        process->excluded_code = code_of(&process->mappings, options->excluded_modules);
    }
    /* A word on the stack may be left from a call that has returned, so only the leaf is sure. */
    if (address_set_contains(process->excluded_code, user_stack_registers(stack)[ARCH_REGISTER_IP]))
        return true;
    return options->modules->len > 0 && !address_set_mark(process->kept_code, stack);
}
