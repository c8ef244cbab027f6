/* The few facts about each snapshot that a listing needs, kept beside it as plain JSON. */
#pragma once

#include "snapshot/snapshot.h"

enum summary_state {
    SUMMARY_FINALIZED,
    SUMMARY_PENDING, /* not finalized: it has no cause and no signature yet */
    SUMMARY_DAMAGED, /* only the id and the second it started in are known; `text` is the error */
};

/* Strings are never NULL, and untrusted. They live as long as the summary. */
struct summary {
    enum summary_state state;
    const char *store;
    const char *id;
    const char *watch;
    const char *trigger;
    const char *name;
    const char *process;
    const char *thread;
    const char *cause;
    const char *text;  /* the verdict in one line */
    const char *place; /* the function that lost the time */
    const char *signature;
    uint64_t pid;
    uint64_t tid;
    uint64_t started_ns; /* since 1970 */
    uint64_t duration_ns;
    uint64_t threshold_ns;
    bool ongoing;
};

/* The facts that a window states by itself, as a pending summary that borrows its strings. */
struct summary summary_of_window(const struct window_info *info);

/* Sets `key` to a wall-clock time in UTC: "2026-03-01T03:12:07.000412Z". */
void json_set_timestamp(json_object *object, const char *key, uint64_t since_1970_ns);

/* An element of `list --json`. */
json_object *summary_to_json(const struct summary *summary);

bool summary_publish(const struct summary *summary, const struct snapshot *snapshot,
                     GError **error);

/* From the summary file, else from the window. NULL if the snapshot is gone. Free with g_free(). */
struct summary *summary_read(const char *store, const char *id);

/* A struct summary * for each snapshot, oldest first. `store` and errors as for store_list(). */
GPtrArray *summaries_read(const char *store, GError **error);

/* The repeats of one problem. The pointers are into the summaries it was made from. */
struct summary_group {
    uint64_t count;
    const struct summary *worst;
    const struct summary *first;
    const struct summary *last;
};

/* Folds summaries, oldest first, by signature into struct summary_group, the worst duration first.
 * One without a signature is a group by itself. */
GArray *summaries_group(const GPtrArray *summaries);
