/* What unwinding needs to know of the processor, beyond arch/arch.h. Each file has the same names.
 * libunwind numbers the general registers of both as DWARF does. */
#pragma once

#if defined(__x86_64__)
#include "unwind/x86_64.h"
#elif defined(__aarch64__)
#include "unwind/aarch64.h"
#endif
