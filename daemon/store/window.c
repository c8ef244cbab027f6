#include "store/store.h"

void window_close_modules(struct window *window) {
    for (guint i = 0; window->modules && i < window->modules->len; i++)
        fd_close(&g_array_index(window->modules, struct module_file, i).fd);
    g_clear_pointer(&window->modules, g_array_unref);
}

void window_free(struct window *window) {
    if (!window)
        return;
    window_close_modules(window);
    g_bytes_unref(window->window_part);
    g_bytes_unref(window->stacks_part);
    window_info_free(window->info);
    g_free(window);
}
