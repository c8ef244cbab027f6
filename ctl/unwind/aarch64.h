/* Unwinding on arm64. */
#pragma once

#include "unwind/machine.h"

/* From a return address back into its call instruction. */
#define PROCESSOR_CALL_BACKSTEP 4
/* GCC puts the frame record at the bottom of a frame, and other compilers at the top. So leaving a
 * frame through its record may give too low a stack pointer. */
#define PROCESSOR_FRAME_RECORD_FLOATS true

/* Offsets into the kernel's struct rt_sigframe: x0 to x30, sp and pc, and the first extension. */
#define SIGNAL_FRAME_REGISTERS 312
#define SIGNAL_FRAME_EXTENSIONS 592
/* That extension holds the floating-point state, and starts with its magic number and its size. */
#define FPSIMD_CONTEXT_HEAD UINT64_C(0x0000021046508001)

/* Completes a caller's state. Its call overwrote the link register. */
static inline void processor_return_to(struct machine *caller, uint64_t return_address) {
    machine_set(caller, ARCH_REGISTER_IP, arch_code_address(return_address));
    caller->known &= ~(UINT64_C(1) << ARCH_REGISTER_LINK);
}

/* The caller of a function that has just been entered, or that never touches the stack. */
static inline bool processor_leave_leaf(const struct machine *callee, struct machine *ret) {
    if (!machine_knows(callee, ARCH_REGISTER_LINK))
        return false;
    *ret = *callee;
    processor_return_to(ret, callee->registers[ARCH_REGISTER_LINK]);
    return true;
}

/* The caller of a function that keeps a frame pointer. */
static inline bool processor_leave_frame(const struct machine *callee, struct machine *ret) {
    uint64_t frame = callee->registers[ARCH_REGISTER_FP];
    uint64_t outer_frame = 0;
    uint64_t return_address = 0;
    if (!machine_read(callee, frame, &outer_frame) ||
        !machine_read(callee, frame + 8, &return_address))
        return false;
    *ret = (struct machine){.stack = callee->stack};
    processor_return_to(ret, return_address);
    machine_set(ret, ARCH_REGISTER_FP, outer_frame);
    machine_set(ret, ARCH_REGISTER_SP, frame + 16);
    return true;
}

/* True if the frame pointer may still be the caller's, as in the PLT and the vDSO. */
static inline bool processor_suspects_leaf(const struct machine *callee) {
    uint64_t saved = 0;
    return !machine_read(callee, callee->registers[ARCH_REGISTER_FP] + 8, &saved) ||
           arch_code_address(saved) != arch_code_address(callee->registers[ARCH_REGISTER_LINK]);
}

/* The code that a signal interrupted, if `callee` is the trampoline that its handler returns to.
 * The trampoline has no unwind data, so it is known by what the kernel put on the stack. */
static inline bool processor_leave_signal(const struct machine *callee, struct machine *ret) {
    uint64_t frame = callee->registers[ARCH_REGISTER_SP];
    uint64_t word = 0;
    if (!machine_read(callee, frame + SIGNAL_FRAME_EXTENSIONS, &word) ||
        word != FPSIMD_CONTEXT_HEAD || !machine_knows(callee, ARCH_REGISTER_FP))
        return false;

    struct machine interrupted = {.stack = callee->stack};
    for (unsigned i = 0; i < ARCH_REGISTERS; i++) {
        if (!machine_read(callee, frame + SIGNAL_FRAME_REGISTERS + i * sizeof word, &word))
            return false;
        machine_set(&interrupted, i, word);
    }
    /* An earlier signal may have left all that behind. A live one has a frame record to match. */
    uint64_t record = callee->registers[ARCH_REGISTER_FP];
    if (record <= frame + SIGNAL_FRAME_EXTENSIONS || !machine_read(callee, record + 8, &word) ||
        word != interrupted.registers[ARCH_REGISTER_LINK])
        return false;
    *ret = interrupted;
    return true;
}
