#include "store/finalizer.h"

#include "common/error.h"

static void on_child_done(void *user, GBytes *output, const GError *error) {
    struct finalizer *finalizer = user;
    finalizer->child = NULL;
    if (error || finalizer->keep_only) {
        finalizer->done(finalizer->user, NULL, error);
        return;
    }
    size_t size = 0;
    const char *text = g_bytes_get_data(output, &size);
    g_autoptr(json_object) verdict = size ? json_parse(text, size) : NULL;
    g_autoptr(GError) garbled = NULL;
    if (!json_object_is_type(verdict, json_type_object))
        error_set(&garbled, 0, "%s printed no verdict", finalizer->setup->finalizer);
    finalizer->done(finalizer->user, garbled ? NULL : verdict, garbled);
}

bool finalizer_start(struct finalizer *finalizer, const struct finalization *work, GError **error) {
    const struct store_setup *setup = finalizer->setup;
    /* It runs in the store, because without capabilities it may not be able to walk there. */
    const char *const arguments[] = {setup->finalizer,
                                     "finalize",
                                     work->id,
                                     "--store",
                                     ".",
                                     "--json",
                                     work->keep_only ? "--keep-only" : NULL,
                                     NULL};
    struct child_request request = {
        .arguments = arguments,
        .modules = work->modules,
        .timeout_ns = setup->limits.finalize_timeout_ns,
        .memory_bytes = setup->limits.finalize_memory_bytes,
        .folder = setup->path,
        .user = work->owner.user,
        .group = work->owner.group,
    };
    finalizer->keep_only = work->keep_only;
    finalizer->child = child_start(finalizer->event, &request, on_child_done, finalizer, error);
    return finalizer->child != NULL;
}

void finalizer_cancel(struct finalizer *finalizer) {
    child_cancel(g_steal_pointer(&finalizer->child));
}
