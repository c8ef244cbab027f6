/* Snapshots of the test program itself, written as the daemon writes them. */
#pragma once

#include "snapshot/snapshot.h"

#define OWN_ID "20260301-031207-9f3a61c2"
#define OWN_PID 100

struct own_snapshot {
    char *store;
    struct window_info *info;
    GByteArray *records;
    GByteArray *stacks;
    uint32_t stack_count;
};

/* cmocka fixtures. The state is a struct own_snapshot with this process's mappings, from time 0. */
int own_snapshot_setup(void **state);
int own_snapshot_teardown(void **state);

#define OWN_TEST(name) \
    cmocka_unit_test_setup_teardown(name, own_snapshot_setup, own_snapshot_teardown)

/* The registers and stack of the caller, with this function as the leaf. Free with g_free(). */
struct user_stack *own_stack_capture(void);

void own_snapshot_add_record(struct own_snapshot *own, const struct record *record);

/* Adds a sample of thread `tid` with this stack. */
void own_snapshot_add_stack(struct own_snapshot *own, uint32_t tid, uint64_t time_ns,
                            const struct user_stack *stack);

/* Empties the store, and writes the snapshot into it. */
void own_snapshot_store(const struct own_snapshot *own);

/* Both store and finalize it. The caller owns the result. */
struct snapshot *own_snapshot_finalize(const struct own_snapshot *own);

/* The functions of stack `number` (from 1), leaf first, as "a < b < ?". */
char *stack_text(const struct snapshot *snapshot, size_t number);
const struct stack *stack_numbered(const struct snapshot *snapshot, size_t number);
