/* Folded stacks: "thread;outer;inner microseconds". */
#include <inttypes.h>

#include "common/clock.h"
#include "common/foreach.h"
#include "export/formats.h"
#include "export/threads.h"

/* The format has no escapes. JavaScript readers also end a line at U+2028 and U+2029. */
static void add_name(GString *line, const char *name) {
    for (const char *at = name; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (g_unichar_isspace(character))
            g_string_append_c(line, ' ');
        else
            g_string_append_unichar(line, character == ';' ? ':' : character);
    }
}

static char *fold(const struct call_tree *tree, const char *thread, const struct weight *weight) {
    GString *line = g_string_new(NULL);
    add_name(line, thread);
    g_autoptr(GArray) path = call_tree_path(tree, weight->node);
    for (guint i = 0; i < path->len; i++) {
        const struct call_site *site = call_site_at(tree, g_array_index(path, guint, i));
        g_string_append_c(line, ';');
        add_name(line, site->name);
        if (site->in_kernel)
            g_string_append(line, "_[k]");
    }
    if (weight->cause != CAUSE_COMPUTE || path->len == 0) {
        g_autofree char *state = state_label(weight->state, weight->cause);
        g_string_append_printf(line, ";[%s]", state);
    }
    return g_string_free(line, FALSE);
}

static int by_text(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data) {
    return g_strcmp0(a, b);
}

static gboolean print_line(gpointer stack, gpointer ns, gpointer out) {
    uint64_t us = (GPOINTER_TO_SIZE(ns) + MICROSECOND_NS / 2) / MICROSECOND_NS;
    if (us > 0)
        fprintf(out, "%s %" PRIu64 "\n", (const char *)stack, us);
    return FALSE;
}

void export_folded(FILE *out, const struct verdict *verdict, const GPtrArray *threads) {
    AUTO(call_tree) tree = call_tree_new(verdict->snapshot, CALLS_ALL);
    g_autoptr(GTree) totals = g_tree_new_full(by_text, NULL, g_free, NULL);
    ARRAY_FOREACH (const struct timeline, thread, threads) {
        g_autofree char *name = thread_label(thread);
        g_autoptr(GPtrArray) weights = thread_weights(thread, verdict->when, tree);
        ARRAY_FOREACH (const struct weight, weight, weights) {
            char *stack = fold(tree, name, weight);
            gsize ns = GPOINTER_TO_SIZE(g_tree_lookup(totals, stack)) + weight->ns;
            g_tree_insert(totals, stack, GSIZE_TO_POINTER(ns));
        }
    }
    g_tree_foreach(totals, print_line, out);
}
