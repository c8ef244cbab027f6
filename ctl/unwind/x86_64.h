/* Unwinding on x86-64. */
#pragma once

#include "unwind/machine.h"

/* From a return address back into its call instruction. */
#define PROCESSOR_CALL_BACKSTEP 1
/* The saved frame pointer always lies next to the return address, at the top of the frame. */
#define PROCESSOR_FRAME_RECORD_FLOATS false

/* Completes a caller's state. */
static inline void processor_return_to(struct machine *caller, uint64_t return_address) {
    machine_set(caller, ARCH_REGISTER_IP, return_address);
}

/* The caller of a function that has just been entered, or that never touches the stack. */
static inline bool processor_leave_leaf(const struct machine *callee, struct machine *ret) {
    uint64_t stack_pointer = callee->registers[ARCH_REGISTER_SP];
    uint64_t return_address = 0;
    if (!machine_read(callee, stack_pointer, &return_address))
        return false;
    *ret = *callee;
    processor_return_to(ret, return_address);
    machine_set(ret, ARCH_REGISTER_SP, stack_pointer + 8);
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

/* The top of the stack may hold anything, so nothing tells a leaf from other functions. */
static inline bool processor_suspects_leaf(G_GNUC_UNUSED const struct machine *callee) {
    return false;
}

/* The signal trampoline has unwind data like any other function. */
static inline bool processor_leave_signal(G_GNUC_UNUSED const struct machine *callee,
                                          G_GNUC_UNUSED struct machine *ret) {
    return false;
}
