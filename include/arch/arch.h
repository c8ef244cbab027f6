/* What differs between processors, for the one this code is built for. */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "arch/x86_64.h"
#elif defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "arch/aarch64.h"
#else
#error "spiked supports x86-64 and arm64"
#endif
