/* One step from a frame to its caller by a module's unwind tables, through libunwind. */
#pragma once

#include "unwind/frame_table.h"
#include "unwind/machine.h"

enum step_outcome {
    STEP_DONE,
    STEP_OUTERMOST,   /* the tables say that there is no caller */
    STEP_OFF_STACK,   /* it takes memory that was not copied */
    STEP_NO_REGISTER, /* it takes a register whose value is not known */
    STEP_FAILED,
};

struct table_stepper;

/* The table's memory must outlive it. `fixed_address` is true for a program that is not PIE. */
struct table_stepper *table_stepper_new(const struct frame_table *table, bool fixed_address);
void table_stepper_free(struct table_stepper *stepper);

/* `callee` is at the ELF address `address`, which `entry` covers. Sets *ret for STEP_DONE. */
enum step_outcome table_step(struct table_stepper *stepper, const struct frame_entry *entry,
                             uint64_t address, const struct machine *callee, struct machine *ret);
