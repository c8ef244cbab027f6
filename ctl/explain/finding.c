#include "explain/finding.h"

#include <string.h>

#include "common/clock.h"
#include "explain/clues.h"
#include "explain/frames.h"

/* A stack and how much it adds beyond ordinary frames. */
struct candidate {
    const struct share *share;
    uint64_t excess_ns;
};

static GArray *candidates_for(const struct profile *profile, const struct profile *usual,
                              enum cause cause) {
    g_autoptr(GHashTable) ordinary = g_hash_table_new(NULL, NULL);
    for (guint i = 0; usual && i < usual->shares->len; i++) {
        struct share *share = usual->shares->pdata[i];
        if (share->cause == cause)
            g_hash_table_insert(ordinary, (gpointer)share->stack, share);
    }

    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    for (guint i = 0; i < profile->shares->len; i++) {
        const struct share *share = profile->shares->pdata[i];
        if (share->cause != cause || !share->stack)
            continue;
        const struct share *before = g_hash_table_lookup(ordinary, share->stack);
        struct candidate candidate = {share, 1 + minus_or_zero(share->ns, before ? before->ns : 0)};
        g_array_append_val(candidates, candidate);
    }
    return candidates;
}

/* Counted from the root. NULL past the leaf. */
static const struct frame *frame_at_level(const struct candidate *candidate, size_t level) {
    const struct stack *stack = candidate->share->stack;
    return level < stack->depth ? stack->frames[stack->depth - 1 - level] : NULL;
}

static int compare_frames(const struct frame *a, const struct frame *b) {
    if (!a || !b)
        return (a != NULL) - (b != NULL);
    if (a->function || b->function)
        return g_strcmp0(a->function, b->function);
    int order = g_strcmp0(a->module, b->module);
    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

static int by_frame(gconstpointer a, gconstpointer b, gpointer level) {
    return compare_frames(frame_at_level(a, *(size_t *)level), frame_at_level(b, *(size_t *)level));
}

/* Keeps the candidates that run through the heaviest function at `level`. */
static void keep_heaviest_branch(GArray *candidates, size_t level) {
    g_array_sort_with_data(candidates, by_frame, &level);
    const struct candidate *all = (const struct candidate *)candidates->data;
    guint best_begin = 0;
    guint best_end = 0;
    uint64_t best_ns = 0;
    for (guint begin = 0, end = 0; begin < candidates->len; begin = end) {
        uint64_t ns = 0;
        for (; end < candidates->len && by_frame(&all[begin], &all[end], &level) == 0; end++)
            ns += all[end].excess_ns;
        if (ns > best_ns) {
            best_ns = ns;
            best_begin = begin;
            best_end = end;
        }
    }
    g_array_set_size(candidates, best_end);
    g_array_remove_range(candidates, 0, best_begin);
}

/* Walks down the call tree, so that a function whose samples spread over many lines and callees
 * outweighs a single stack that merely repeats more often. */
static const struct share *heaviest_path(const GArray *all) {
    g_autoptr(GArray) candidates = g_array_copy((GArray *)all);

    size_t level = 0;
    do
        keep_heaviest_branch(candidates, level);
    while (frame_at_level(&g_array_index(candidates, struct candidate, 0), level++));

    const struct candidate *best = &g_array_index(candidates, struct candidate, 0);
    for (guint i = 1; i < candidates->len; i++)
        if (g_array_index(candidates, struct candidate, i).excess_ns > best->excess_ns)
            best = &g_array_index(candidates, struct candidate, i);
    return best->share;
}

static guint frame_hash(gconstpointer key) {
    const struct frame *frame = key;
    return frame->function ? g_str_hash(frame->function) : (guint)frame->offset;
}

static gboolean frame_equal(gconstpointer a, gconstpointer b) {
    return compare_frames(a, b) == 0;
}

struct presence {
    uint64_t ns;
    const struct candidate *last; /* so that recursion counts once */
};

/* The depth of the innermost function of `stack` that two thirds of the time passes through, by
 * whatever way: callers vary with recursion, cut stacks and a JIT's tiers. */
static size_t common_depth_of(const struct stack *stack, const GArray *candidates) {
    g_autoptr(GHashTable) functions = g_hash_table_new_full(frame_hash, frame_equal, NULL, g_free);
    for (size_t i = 0; i < stack->depth; i++)
        g_hash_table_insert(functions, (gpointer)stack->frames[i], g_new0(struct presence, 1));

    uint64_t total_ns = 0;
    for (guint i = 0; i < candidates->len; i++) {
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        const struct stack *other = candidate->share->stack;
        total_ns += candidate->excess_ns;
        for (size_t k = 0; k < other->depth; k++) {
            struct presence *presence = g_hash_table_lookup(functions, other->frames[k]);
            if (presence && presence->last != candidate)
                *presence = (struct presence){presence->ns + candidate->excess_ns, candidate};
        }
    }

    for (size_t i = 0; i < stack->depth; i++) {
        const struct presence *presence = g_hash_table_lookup(functions, stack->frames[i]);
        if (!frame_is_helper(stack->frames[i]) && presence->ns >= total_ns - total_ns / 3)
            return stack->depth - i;
    }
    return 0;
}

static double share_through(const struct frame *function, const GArray *candidates) {
    uint64_t total_ns = 0;
    uint64_t through_ns = 0;
    for (guint i = 0; function && i < candidates->len; i++) {
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        const struct stack *stack = candidate->share->stack;
        size_t level = 0;
        while (level < stack->depth && !frame_equal(stack->frames[level], function))
            level++;
        total_ns += candidate->excess_ns;
        through_ns += level < stack->depth ? candidate->excess_ns : 0;
    }
    return total_ns > 0 ? (double)through_ns / (double)total_ns : 1;
}

static const struct share *largest_share(const struct profile *profile, enum cause cause) {
    for (guint i = 0; i < profile->shares->len; i++) {
        const struct share *share = profile->shares->pdata[i];
        if (share->cause == cause)
            return share;
    }
    return NULL;
}

static uint64_t excess_of(const struct profile *profile, const struct profile *usual,
                          enum cause cause) {
    return minus_or_zero(profile->cause_ns[cause], usual ? usual->cause_ns[cause] : 0);
}

/* Among the known causes other than `except`. CAUSE_UNKNOWN if none adds anything. */
static enum cause largest_excess(const struct profile *profile, const struct profile *usual,
                                 enum cause except) {
    enum cause best = CAUSE_UNKNOWN;
    uint64_t best_ns = 0;
    for (enum cause cause = CAUSE_UNKNOWN + 1; cause < CAUSES; cause++) {
        if (cause != except && excess_of(profile, usual, cause) > best_ns) {
            best = cause;
            best_ns = excess_of(profile, usual, cause);
        }
    }
    return best;
}

struct finding finding_of_cause(const struct history *history, const struct profile *profile,
                                const struct profile *usual, enum cause cause) {
    struct finding finding = {
        .cause = cause, .ns = profile->cause_ns[cause], .waits = profile->waits[cause]};
    enum cause second = largest_excess(profile, usual, cause);
    if (second != CAUSE_UNKNOWN && excess_of(profile, usual, second) >= profile->total_ns / 4) {
        finding.second_cause = second;
        finding.second_ns = profile->cause_ns[second];
    }
    if (cause == CAUSE_UNKNOWN && profile->state_ns[STATE_UNKNOWN] > finding.ns / 2)
        return finding;

    g_autoptr(GArray) candidates = candidates_for(profile, usual, cause);
    const struct share *share =
        candidates->len > 0 ? heaviest_path(candidates) : largest_share(profile, cause);
    if (!share)
        return finding;
    finding.state = share->state;
    finding.stack = share->stack;
    finding.common_depth = share->stack ? common_depth_of(share->stack, candidates) : 0;
    /* Some sources have stacks only for the runs between the preemptions. */
    if (!share->stack && cause == CAUSE_PREEMPTED) {
        g_autoptr(GArray) runs = candidates_for(profile, usual, CAUSE_COMPUTE);
        finding.stack = runs->len > 0 ? heaviest_path(runs)->stack : NULL;
        finding.common_depth = finding.stack ? common_depth_of(finding.stack, runs) : 0;
    }
    finding.place_share = share_through(finding_place(&finding), candidates);
    finding.segment = share->longest;
    finding.evidence = share->longest->evidence;
    if (finding.evidence && !cause_is_external(cause) && cause != CAUSE_COMPUTE)
        finding.syscall = clues_syscall(history->clues, finding.evidence);
    if (finding.evidence && share->state != STATE_RUNNABLE)
        finding.kernel_place = clues_kernel_place(history->clues, finding.evidence, cause);
    return finding;
}

struct finding finding_of_excess(const struct history *history, const struct profile *profile,
                                 const struct profile *usual) {
    if (usual && usual->total_ns >= profile->total_ns)
        usual = NULL;
    enum cause cause = largest_excess(profile, usual, CAUSE_UNKNOWN);
    if (excess_of(profile, usual, CAUSE_UNKNOWN) > excess_of(profile, usual, cause))
        cause = CAUSE_UNKNOWN;
    return finding_of_cause(history, profile, usual, cause);
}

struct finding finding_of_known_time(const struct history *history, const struct profile *profile) {
    enum cause cause = largest_excess(profile, NULL, CAUSE_UNKNOWN);
    uint64_t ns = profile->cause_ns[cause];
    uint64_t unnamed_ns = profile->cause_ns[CAUSE_UNKNOWN] - profile->state_ns[STATE_UNKNOWN];
    if (unnamed_ns > ns || (ns < profile->cause_ns[CAUSE_UNKNOWN] && ns < profile->total_ns / 4))
        cause = CAUSE_UNKNOWN;
    return finding_of_cause(history, profile, NULL, cause);
}

const struct frame *finding_place(const struct finding *finding) {
    const struct stack *stack = finding->stack;
    if (!stack)
        return NULL;
    size_t depth = finding->common_depth;
    struct stack common = {stack->frames + (stack->depth - depth), depth, stack->end};
    const struct frame *place = depth > 0 ? common.frames[stack_place(&common)] : NULL;
    bool says_something =
        place && !frame_is_runtime(place) && g_strcmp0(place->function, "_start") != 0;
    return says_something ? place : stack->frames[stack_place(stack)];
}
