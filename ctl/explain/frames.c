#include "explain/frames.h"

#include <inttypes.h>
#include <string.h>

const char *path_tail(const char *path) {
    const char *slash = path ? strrchr(path, '/') : NULL;
    if (slash)
        return slash + 1;
    return path ? path : "";
}

char *frame_label(const struct frame *frame) {
    /* V8 puts the script's whole path after the name. */
    const char *path = frame->function && g_strcmp0(frame->module, "[jit]") == 0
                           ? strstr(frame->function, " /")
                           : NULL;
    if (path)
        return g_strdup_printf("%.*s %s", (int)(path - frame->function), frame->function,
                               path_tail(path));
    if (frame->function)
        return g_strdup(frame->function);
    return g_strdup_printf("%s%s0x%" PRIx64, path_tail(frame->module), frame->module ? "+" : "",
                           frame->offset);
}

char *frame_function_name(const struct frame *frame) {
    if (frame->function)
        return g_strdup(frame->function);
    return g_strdup_printf("unnamed code in %s",
                           frame->module ? path_tail(frame->module) : "no module");
}

static bool has_any_prefix(const char *text, const char *const *prefixes) {
    for (; text && *prefixes; prefixes++)
        if (g_str_has_prefix(text, *prefixes))
            return true;
    return false;
}

bool frame_is_runtime(const struct frame *frame) {
    static const char *const modules[] = {
        "libc.so",  "libc-2.",  "libpthread", "libm.so", "librt.so",     "libstdc++",  "libc++",
        "libgcc_s", "ld-linux", "ld-musl",    "[vdso]",  "libspiked.so", "libasan.so", NULL};
    static const char *const functions[] = {
        "std::",           "__gnu_cxx::", "__gthread", "pthread_",    "__pthread_",
        "___pthread_",     "__futex_",    "__lll_",    "__libc_",     "__GI_",
        "clock_nanosleep", "__clock_",    "nanosleep", "__nanosleep", NULL};
    return has_any_prefix(path_tail(frame->module), modules) ||
           has_any_prefix(frame->function, functions) ||
           (frame->file && g_str_has_prefix(frame->file, "/rustc/")) ||
           (frame->inlined && frame->file && g_str_has_prefix(frame->file, "/usr/include/"));
}

bool frame_is_entry(const struct frame *frame) {
    return g_strcmp0(frame->function, "main") == 0 || g_strcmp0(frame->function, "_start") == 0;
}

bool frame_is_helper(const struct frame *frame) {
    /* How well-known programs wait for anything at all. */
    static const char *const waits[] = {"uv__io_poll",
                                        "uv_run",
                                        "WaitEventSetWait",
                                        "WaitLatch",
                                        "os::PlatformEvent::park",
                                        "Parker::park",
                                        "Unsafe_Park",
                                        NULL};
    const char *ending = frame->inlined && frame->file ? strrchr(frame->file, '.') : NULL;
    return (ending && ending[1] == 'h') || frame_is_runtime(frame) ||
           has_any_prefix(frame->function, waits);
}

size_t stack_place(const struct stack *stack) {
    size_t innermost = stack->depth;
    for (size_t i = 0; i < stack->depth; i++) {
        if (frame_is_helper(stack->frames[i]))
            continue;
        if (stack->frames[i]->function && !frame_is_entry(stack->frames[i]))
            return i;
        innermost = MIN(innermost, i);
    }
    return innermost < stack->depth ? innermost : 0;
}

bool stack_passes_through(const struct stack *stack, const char *const *prefixes) {
    for (size_t i = 0; stack && i < stack->depth; i++)
        if (has_any_prefix(stack->frames[i]->function, prefixes))
            return true;
    return false;
}
