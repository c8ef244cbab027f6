/* Unwind tables of arm64 code that signs its return addresses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Turns each DW_CFA_AARCH64_negate_ra_state in a run of call frame instructions into a no-op.
 * libunwind 1.6 gives up on it, and it is not needed where every return address is stripped.
 * What follows an unknown or unfinished instruction stays as it is. */
void signing_drop_instructions(uint8_t *instructions, size_t size);
