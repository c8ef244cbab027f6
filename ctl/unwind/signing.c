#include "unwind/signing.h"

#include <dwarf.h>

/* Three instructions have an operand in the other six bits of their first byte. */
#define PRIMARY_BITS 0xc0
#define MORE_BYTES 0x80

/* A letter for each operand: a digit is that many bytes, 'n' a LEB128 number, and 'b' a block that
 * starts with its length. NULL for an instruction that compilers do not emit. */
static const char *operands_of(uint8_t instruction) {
    static const char *const operands[DW_CFA_advance_loc] = {
        [DW_CFA_nop] = "",
        [DW_CFA_advance_loc1] = "1",
        [DW_CFA_advance_loc2] = "2",
        [DW_CFA_advance_loc4] = "4",
        [DW_CFA_offset_extended] = "nn",
        [DW_CFA_restore_extended] = "n",
        [DW_CFA_undefined] = "n",
        [DW_CFA_same_value] = "n",
        [DW_CFA_register] = "nn",
        [DW_CFA_remember_state] = "",
        [DW_CFA_restore_state] = "",
        [DW_CFA_def_cfa] = "nn",
        [DW_CFA_def_cfa_register] = "n",
        [DW_CFA_def_cfa_offset] = "n",
        [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "nb",
        [DW_CFA_offset_extended_sf] = "nn",
        [DW_CFA_def_cfa_sf] = "nn",
        [DW_CFA_def_cfa_offset_sf] = "n",
        [DW_CFA_val_offset] = "nn",
        [DW_CFA_val_offset_sf] = "nn",
        [DW_CFA_val_expression] = "nb",
        [DW_CFA_GNU_args_size] = "n",
    };
    if (instruction & PRIMARY_BITS)
        return (instruction & PRIMARY_BITS) == DW_CFA_offset ? "n" : "";
    return operands[instruction];
}

/* Where the operand at `at` ends, which may be beyond `size`. */
static size_t skip_operand(char kind, const uint8_t *bytes, size_t at, size_t size) {
    if (kind != 'n' && kind != 'b')
        return at + (size_t)(kind - '0');
    uint32_t number = 0;
    for (unsigned shift = 0; at < size; shift += 7) {
        uint8_t byte = bytes[at++];
        number |= shift < 32 ? (uint32_t)(byte & ~MORE_BYTES) << shift : 0;
        if (!(byte & MORE_BYTES))
            break;
    }
    return kind == 'b' ? at + number : at;
}

void signing_drop_instructions(uint8_t *instructions, size_t size) {
    for (size_t at = 0; at < size;) {
        if (instructions[at] == DW_CFA_AARCH64_negate_ra_state)
            instructions[at] = DW_CFA_nop;
        const char *operands = operands_of(instructions[at++]);
        if (!operands)
            return;
        for (; *operands; operands++)
            at = skip_operand(*operands, instructions, at, size);
    }
}
