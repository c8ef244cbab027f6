/* Stacks as paths in one tree, so that a viewer's format can name each with a single number. The
 * tree points into the snapshot, which must outlive it. */
#pragma once

#include "explain/history.h"

/* The node of the empty stack. It has no site. */
#define CALL_ROOT 0U

/* One place in the code. Its texts are printable and never NULL. */
struct call_site {
    char *name; /* the function, else module and offset */
    char *module;
    char *file;
    uint64_t offset;
    uint32_t line;
    bool in_kernel;
    const struct frame *frame; /* NULL in the kernel */
};

/* Its number is larger than its parent's. */
struct call_node {
    guint parent;
    guint site;
};

enum call_detail {
    CALLS_ALL,
    CALLS_TELLING, /* without the runtime's inner frames and start-up code, as `show` has it */
};

struct call_tree {
    const struct snapshot *snapshot;
    enum call_detail detail;
    GArray *sites; /* struct call_site */
    GArray *nodes; /* struct call_node */
    GHashTable *site_numbers;
    GHashTable *node_numbers;
    GHashTable *stack_nodes;
};

struct call_tree *call_tree_new(const struct snapshot *snapshot, enum call_detail detail);
void call_tree_free(struct call_tree *tree);
DEFINE_AUTO(call_tree)

/* Returns the number of the site. */
guint call_tree_add_site(struct call_tree *tree, const struct frame *frame);

/* These return the node of the innermost frame. `stack` may be NULL. */
guint call_tree_add_user(struct call_tree *tree, const struct stack *stack);
/* Continues `caller` with the kernel stack of `evidence`, which may be NULL. The way to a futex, a
 * timer or a preemption holds no news, and is left out. */
guint call_tree_add_kernel(struct call_tree *tree, guint caller, const struct record *evidence,
                           enum cause cause);
guint call_tree_add_segment(struct call_tree *tree, const struct segment *segment);

/* The numbers (guint) of the sites from the outermost frame to `node`. */
GArray *call_tree_path(const struct call_tree *tree, guint node);

static inline const struct call_site *call_site_at(const struct call_tree *tree, guint number) {
    return &g_array_index(tree->sites, struct call_site, number);
}
