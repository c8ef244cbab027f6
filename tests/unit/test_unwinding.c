/* Finalizes stacks of this very program, altered in the ways that capture sources alter them. */
#include <string.h>

#include "../workloads/workload.h"
#include "arch/arch.h"
#include "own_snapshot.h"
#include "unit.h"

#define WORKER 101
#define STARTER 102
#define TOKEN 7

static uint32_t line_of_call;

NOINLINE static struct user_stack *inner(void) {
    line_of_call = __LINE__ + 1;
    struct user_stack *stack = own_stack_capture();
    KEEP_FRAME();
    return stack;
}

ALWAYS_INLINE struct user_stack *folded(void) {
    return inner();
}

/* The allocation makes its frame one that only the frame pointer can undo. */
NOINLINE static struct user_stack *outer(size_t bytes) {
    char *room = __builtin_alloca(bytes);
    __asm__ volatile("" : : "r"(room) : "memory");
    struct user_stack *stack = folded();
    KEEP_FRAME();
    return stack;
}

static uint64_t *registers_of(struct user_stack *stack) {
    return (uint64_t *)user_stack_registers(stack);
}

static void assert_stack_starts(const struct snapshot *snapshot, size_t number, const char *start) {
    g_autofree char *text = stack_text(snapshot, number);
    if (!g_str_has_prefix(text, start))
        fail_msg("'%s' does not start with '%s'", text, start);
}

static void every_caller_is_named(void **state) {
    g_autofree struct user_stack *captured = outer(64);
    own_snapshot_add_stack(*state, WORKER, 1, captured);
    own_snapshot_add_stack(*state, WORKER, 2, captured);
    AUTO(snapshot) snapshot = own_snapshot_finalize(*state);

    assert_stack_starts(snapshot, 1,
                        "own_stack_capture < inner < folded < outer < every_caller_is_named");
    const struct stack *stack = stack_numbered(snapshot, 1);
    assert_int_equal(stack->end, STACK_COMPLETE);
    assert_string_equal(stack->frames[stack->depth - 1]->function, "_start");
    assert_int_equal(stack->frames[1]->line, line_of_call);
    assert_true(g_str_has_suffix(stack->frames[1]->file, "/tests/unit/test_unwinding.c"));
    for (size_t i = 0; i < 5; i++) {
        assert_int_equal(stack->frames[i]->inlined, i == 2);
        assert_false(stack->frames[i]->guessed);
    }
    assert_ptr_equal(stack, stack_numbered(snapshot, 2));
    assert_false(snapshot_has_part(snapshot, "stacks"));
}

static void a_stack_says_why_it_ends(void **state) {
    static const struct {
        uint16_t flags;
        bool shortened;
        enum stack_end end;
    } cases[] = {
        {USER_STACK_CAPPED, true, STACK_CUT_BY_LIMIT},
        {USER_STACK_CAPPED, false, STACK_COMPLETE},
        {USER_STACK_FOREIGN, true, STACK_CUT_FOREIGN},
        {USER_STACK_HOLES, false, STACK_COMPLETE},
        {0, true, STACK_CUT_NO_UNWIND},
    };
    g_autofree struct user_stack *captured = outer(65536);
    uint32_t bytes = captured->bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        captured->flags = cases[i].flags;
        captured->bytes = cases[i].shortened ? 32768 : bytes;
        own_snapshot_add_stack(*state, WORKER, 1, captured);
    }
    AUTO(snapshot) snapshot = own_snapshot_finalize(*state);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_stack_starts(snapshot, i + 1, "own_stack_capture < inner < folded < outer");
        assert_int_equal(stack_numbered(snapshot, i + 1)->depth == 4, cases[i].shortened);
        assert_int_equal(stack_numbered(snapshot, i + 1)->end, cases[i].end);
    }
}

static void an_unreadable_page_is_not_the_end_of_the_stack(void **state) {
    g_autofree struct user_stack *captured = outer(65536);
    captured->flags = USER_STACK_HOLES;
    memset((char *)user_stack_words(captured) + 32768, 0, captured->bytes - 32768);
    own_snapshot_add_stack(*state, WORKER, 1, captured);
    AUTO(snapshot) snapshot = own_snapshot_finalize(*state);
    assert_int_equal(stack_numbered(snapshot, 1)->depth, 4);
    assert_int_equal(stack_numbered(snapshot, 1)->end, STACK_CUT_NO_UNWIND);
}

static void a_missing_register_is_never_made_up(void **state) {
    g_autofree struct user_stack *whole = outer(64);
    own_snapshot_add_stack(*state, WORKER, 1, whole);
    AUTO(snapshot) first = own_snapshot_finalize(*state);

    /* As if the thread stood in outer(), and only /proc had looked at it. */
    uint64_t bias =
        registers_of(whole)[ARCH_REGISTER_IP] - stack_numbered(first, 1)->frames[0]->offset;
    registers_of(whole)[ARCH_REGISTER_IP] = bias + stack_numbered(first, 1)->frames[3]->offset;
    whole->valid_registers = UINT64_C(1) << ARCH_REGISTER_IP | UINT64_C(1) << ARCH_REGISTER_SP;
    own_snapshot_add_stack(*state, WORKER, 1, whole);
    AUTO(snapshot) snapshot = own_snapshot_finalize(*state);
    g_autofree char *text = stack_text(snapshot, 2);
    assert_string_equal(text, "folded < outer");
    assert_int_equal(stack_numbered(snapshot, 2)->end, STACK_CUT_NO_REGISTER);
}

static void a_mapping_counts_only_in_its_lifetime(void **state) {
    g_autofree struct user_stack *captured = outer(64);
    uint64_t ip = registers_of(captured)[ARCH_REGISTER_IP];
    uint64_t words[sizeof(struct record_mapping) / 8 + 1] = {0};
    struct record_mapping *later = (struct record_mapping *)words;
    *later = (struct record_mapping){.head = {20, sizeof words, RECORD_MAPPING, 0, OWN_PID, 0},
                                     .start = ip,
                                     .end = ip + 1,
                                     .until_ns = 30,
                                     .module = NO_MODULE};
    own_snapshot_add_record(*state, &later->head);
    for (uint64_t time_ns = 15; time_ns <= 35; time_ns += 10)
        own_snapshot_add_stack(*state, WORKER, time_ns, captured);

    AUTO(snapshot) snapshot = own_snapshot_finalize(*state);
    assert_stack_starts(snapshot, 1, "own_stack_capture");
    assert_string_equal(stack_numbered(snapshot, 2)->frames[0]->module, "[anonymous]");
    assert_null(stack_numbered(snapshot, 2)->frames[0]->function);
    assert_null(stack_numbered(snapshot, 3)->frames[0]->module);
}

static void add_stitch(struct own_snapshot *own, enum stitch_kind kind, uint64_t time_ns,
                       const void *stack_pointer) {
    uint32_t tid = kind == STITCH_SPAWN ? STARTER : WORKER;
    struct record_stitch record = {{time_ns, sizeof record, RECORD_STITCH, 0, OWN_PID, tid},
                                   kind,
                                   TOKEN,
                                   (uintptr_t)stack_pointer};
    own_snapshot_add_record(own, &record.head);
}

/* Like the collector, it notes the stack pointer of its caller. */
NOINLINE static void mark(struct own_snapshot *own, enum stitch_kind kind, uint64_t time_ns) {
    add_stitch(own, kind, time_ns, __builtin_dwarf_cfa());
    KEEP_FRAME();
}

NOINLINE static void start_work(struct own_snapshot *own, uint64_t seen_ns) {
    mark(own, STITCH_SPAWN, 10);
    g_autofree struct user_stack *stack = outer(64);
    own_snapshot_add_stack(own, STARTER, seen_ns, stack);
}

NOINLINE static void run_piece(struct own_snapshot *own) {
    mark(own, STITCH_ENTER, 20);
    g_autofree struct user_stack *stack = inner();
    own_snapshot_add_stack(own, WORKER, 30, stack);
    mark(own, STITCH_LEAVE, 40);
    own_snapshot_add_stack(own, WORKER, 50, stack);
}

static void stitched(void **state) {
    start_work(*state, 35);
    run_piece(*state);
    AUTO(snapshot) snapshot = own_snapshot_finalize(*state);
    assert_stack_starts(snapshot, 2,
                        "own_stack_capture < inner < run_piece < start_work < stitched");
    assert_false(stack_numbered(snapshot, 2)->frames[2]->stitched);
    assert_true(stack_numbered(snapshot, 2)->frames[3]->stitched);
    assert_stack_starts(snapshot, 3, "own_stack_capture < inner < run_piece < stitched");
}

static void starter_seen_too_late(void **state) {
    start_work(*state, 45);
    run_piece(*state);
    AUTO(snapshot) snapshot = own_snapshot_finalize(*state);
    assert_stack_starts(snapshot, 2,
                        "own_stack_capture < inner < run_piece < starter_seen_too_late");
}

static void scrambled_stacks_end(void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree struct user_stack *captured = outer(64);
    uint64_t *words = registers_of(captured);
    int32_t count = (int32_t)(captured->register_count + captured->bytes / 8);
    for (int i = 0; i < 500; i++) {
        words[g_rand_int_range(random, 0, count)] = words[g_rand_int_range(random, 0, count)];
        own_snapshot_add_stack(*state, WORKER, 1, captured);
    }
    AUTO(snapshot) snapshot = own_snapshot_finalize(*state);
    for (size_t number = 1; number <= 500; number++)
        assert_in_range(stack_numbered(snapshot, number)->depth, 1, (uint32_t)count);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        OWN_TEST(every_caller_is_named),
        OWN_TEST(a_stack_says_why_it_ends),
        OWN_TEST(an_unreadable_page_is_not_the_end_of_the_stack),
        OWN_TEST(a_missing_register_is_never_made_up),
        OWN_TEST(a_mapping_counts_only_in_its_lifetime),
        OWN_TEST(stitched),
        OWN_TEST(starter_seen_too_late),
        OWN_TEST(scrambled_stacks_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
