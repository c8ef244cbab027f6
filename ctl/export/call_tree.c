#include "export/call_tree.h"

#include "common/text.h"
#include "explain/frames.h"
#include "explain/kernel_names.h"

static void site_clear(gpointer data) {
    struct call_site *site = data;
    g_free(site->name);
    g_free(site->module);
    g_free(site->file);
}

static guint node_hash(gconstpointer key) {
    const struct call_node *node = key;
    return node->parent * 65599U + node->site;
}

static gboolean node_equal(gconstpointer a, gconstpointer b) {
    const struct call_node *first = a;
    const struct call_node *second = b;
    return first->parent == second->parent && first->site == second->site;
}

struct call_tree *call_tree_new(const struct snapshot *snapshot, enum call_detail detail) {
    struct call_tree *tree = g_new(struct call_tree, 1);
    *tree = (struct call_tree){
        .snapshot = snapshot,
        .detail = detail,
        .sites = g_array_new(FALSE, FALSE, sizeof(struct call_site)),
        .nodes = g_array_new(FALSE, TRUE, sizeof(struct call_node)),
        .site_numbers = g_hash_table_new(NULL, NULL),
        .node_numbers = g_hash_table_new_full(node_hash, node_equal, g_free, NULL),
        .stack_nodes = g_hash_table_new(NULL, NULL),
    };
    g_array_set_clear_func(tree->sites, site_clear);
    g_array_set_size(tree->nodes, CALL_ROOT + 1);
    return tree;
}

void call_tree_free(struct call_tree *tree) {
    if (!tree)
        return;
    g_hash_table_unref(tree->stack_nodes);
    g_hash_table_unref(tree->node_numbers);
    g_hash_table_unref(tree->site_numbers);
    g_array_unref(tree->nodes);
    g_array_unref(tree->sites);
    g_free(tree);
}

static bool find_number(GHashTable *table, gconstpointer key, guint *ret) {
    gpointer value = NULL;
    bool found = g_hash_table_lookup_extended(table, key, NULL, &value);
    *ret = GPOINTER_TO_UINT(value);
    return found;
}

static guint add_site(struct call_tree *tree, gconstpointer origin, struct call_site site) {
    guint number = tree->sites->len;
    g_array_append_val(tree->sites, site);
    g_hash_table_insert(tree->site_numbers, (gpointer)origin, GUINT_TO_POINTER(number));
    return number;
}

guint call_tree_add_site(struct call_tree *tree, const struct frame *frame) {
    guint number = 0;
    if (find_number(tree->site_numbers, frame, &number))
        return number;
    g_autofree char *label = frame_label(frame);
    struct call_site site = {.name = text_printable(label),
                             .module = text_printable(frame->module ? frame->module : ""),
                             .file = text_printable(frame->file ? frame->file : ""),
                             .offset = frame->offset,
                             .line = frame->line,
                             .frame = frame};
    return add_site(tree, frame, site);
}

static guint kernel_site(struct call_tree *tree, const struct kernel_symbol *symbol) {
    guint number = 0;
    if (find_number(tree->site_numbers, symbol, &number))
        return number;
    g_autofree char *module =
        g_strdup_printf("[%s]", symbol && *symbol->module ? symbol->module : "kernel");
    struct call_site site = {.name = text_printable(symbol && *symbol->name ? symbol->name : "?"),
                             .module = text_printable(module),
                             .file = g_strdup(""),
                             .in_kernel = true};
    return add_site(tree, symbol, site);
}

static guint child_of(struct call_tree *tree, guint parent, guint site) {
    struct call_node node = {parent, site};
    guint number = 0;
    if (find_number(tree->node_numbers, &node, &number))
        return number;
    number = tree->nodes->len;
    g_array_append_val(tree->nodes, node);
    g_hash_table_insert(tree->node_numbers, g_memdup2(&node, sizeof node),
                        GUINT_TO_POINTER(number));
    return number;
}

/* The function that the program called in the runtime stays. */
static struct stack without_runtime_ends(struct stack stack) {
    while (stack.depth > 2 && frame_is_runtime(stack.frames[0]) &&
           frame_is_runtime(stack.frames[1]))
        stack = (struct stack){stack.frames + 1, stack.depth - 1, stack.end};
    for (; stack.end == STACK_COMPLETE && stack.depth > 1; stack.depth--) {
        const struct frame *root = stack.frames[stack.depth - 1];
        if (!frame_is_runtime(root) && g_strcmp0(root->function, "_start") != 0)
            break;
    }
    return stack;
}

guint call_tree_add_user(struct call_tree *tree, const struct stack *stack) {
    guint node = CALL_ROOT;
    if (!stack || stack->depth == 0 || find_number(tree->stack_nodes, stack, &node))
        return node;
    struct stack shown = tree->detail == CALLS_TELLING ? without_runtime_ends(*stack) : *stack;
    for (size_t i = shown.depth; i-- > 0;)
        node = child_of(tree, node, call_tree_add_site(tree, shown.frames[i]));
    g_hash_table_insert(tree->stack_nodes, (gpointer)stack, GUINT_TO_POINTER(node));
    return node;
}

guint call_tree_add_kernel(struct call_tree *tree, guint caller, const struct record *evidence,
                           enum cause cause) {
    if (!evidence || cause == CAUSE_LOCK || cause == CAUSE_SLEEP || cause == CAUSE_PREEMPTED)
        return caller;
    guint node = caller;
    size_t innermost = kernel_stack_begin(tree->snapshot, evidence);
    for (size_t i = record_stacks(evidence)->kernel_frames; i-- > innermost;)
        node = child_of(tree, node,
                        kernel_site(tree, snapshot_kernel_frame(tree->snapshot, evidence, i)));
    return node;
}

guint call_tree_add_segment(struct call_tree *tree, const struct segment *segment) {
    guint user = call_tree_add_user(tree, segment->stack);
    return call_tree_add_kernel(tree, user, segment->evidence, segment->cause);
}

GArray *call_tree_path(const struct call_tree *tree, guint node) {
    const struct call_node *nodes = (const struct call_node *)tree->nodes->data;
    guint depth = 0;
    for (guint at = node; at != CALL_ROOT; at = nodes[at].parent)
        depth++;
    GArray *path = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(guint)), depth);
    for (guint at = node; at != CALL_ROOT; at = nodes[at].parent)
        g_array_index(path, guint, --depth) = nodes[at].site;
    return path;
}
