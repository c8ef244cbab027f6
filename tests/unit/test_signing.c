#include <glib.h>

#include "unit.h"
#include "unwind/signing.h"

#define NEGATE 0x2d
#define NOP 0

static void only_instructions_are_dropped_never_operands(G_GNUC_UNUSED void **state) {
#define PROGRAM(signing)        \
    {0x41,                      \
     signing,                   \
     /* def_cfa_offset */ 0x0e, \
     0x80,                      \
     NEGATE,                    \
     /* offset */ 0x9d,         \
     NEGATE,                    \
     /* advance_loc2 */ 0x03,   \
     NEGATE,                    \
     NEGATE,                    \
     /* expression */ 0x10,     \
     NEGATE,                    \
     2,                         \
     NEGATE,                    \
     NEGATE,                    \
     signing}
    uint8_t program[] = PROGRAM(NEGATE);
    const uint8_t expected[] = PROGRAM(NOP);
    signing_drop_instructions(program, sizeof program);
    assert_memory_equal(program, expected, sizeof expected);
}

static void what_cannot_be_parsed_is_left_alone(G_GNUC_UNUSED void **state) {
    uint8_t unknown[] = {0x3f, NEGATE};
    signing_drop_instructions(unknown, sizeof unknown);
    assert_int_equal(unknown[1], NEGATE);

    uint8_t huge_block[] = {0x0f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, NEGATE};
    signing_drop_instructions(huge_block, sizeof huge_block);
    assert_int_equal(huge_block[8], NEGATE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_instructions_are_dropped_never_operands),
        cmocka_unit_test(what_cannot_be_parsed_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
