#include "unwind/unwinder.h"

#include "unwind/processor.h"
#include "unwind/table_step.h"

/* More than the largest copy of a stack can hold. */
#define DEPTH_MAX 65536

struct unwinder {
    const struct address_map *map;
    const GPtrArray *modules;
    struct table_stepper **steppers; /* one for each module, made at first use */
};

struct walker {
    struct unwinder *unwinder;
    struct moment moment;
    struct machine machine;
    bool in_call; /* the instruction pointer is a return address */
    bool guessed;
    bool crossed_signal;
};

struct unwinder *unwinder_new(const struct address_map *map, const GPtrArray *modules) {
    struct unwinder *unwinder = g_new(struct unwinder, 1);
    *unwinder = (struct unwinder){map, modules, g_new0(struct table_stepper *, modules->len)};
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder) {
    if (!unwinder)
        return;
    for (guint i = 0; i < unwinder->modules->len; i++)
        table_stepper_free(unwinder->steppers[i]);
    g_free(unwinder->steppers);
    g_free(unwinder);
}

static struct place place_in_module(const struct module_code *code, uint32_t module,
                                    uint64_t file_offset) {
    for (size_t i = 0; code && i < code->segment_count; i++) {
        const struct segment *segment = &code->segments[i];
        if (file_offset - segment->file_offset < segment->size)
            return (struct place){.address = segment->address + file_offset - segment->file_offset,
                                  .module = module};
    }
    return (struct place){.address = file_offset, .module = module, .flags = PLACE_FILE_OFFSET};
}

static struct walked_frame locate(const struct walker *walker, uint64_t address) {
    const GPtrArray *modules = walker->unwinder->modules;
    const struct record_mapping *mapping = moment_mapping(walker->moment, address);
    struct walked_frame frame = {.place = {.address = address, .module = NO_MODULE}};
    if (mapping && mapping->module < modules->len) {
        frame.place = place_in_module(modules->pdata[mapping->module], mapping->module,
                                      address - mapping->start + mapping->file_offset);
        if (!(frame.place.flags & PLACE_FILE_OFFSET))
            return frame;
    }

    const struct record_jit *method = moment_jit_method(walker->moment, address);
    if (method)
        return (struct walked_frame){.place = {.address = address, .module = NO_MODULE},
                                     .generated_name = method->name};
    frame.place.flags |= mapping ? 0 : PLACE_UNMAPPED;
    return frame;
}

static const struct frame_entry *entry_for(const struct walker *walker, struct place place) {
    if (place.module == NO_MODULE || (place.flags & PLACE_FILE_OFFSET))
        return NULL;
    const struct module_code *code = walker->unwinder->modules->pdata[place.module];
    return frame_table_find(&code->frames, place.address);
}

static struct table_stepper *stepper_for(struct unwinder *unwinder, uint32_t module) {
    const struct module_code *code = unwinder->modules->pdata[module];
    if (!unwinder->steppers[module])
        unwinder->steppers[module] = table_stepper_new(&code->frames, code->fixed_address);
    return unwinder->steppers[module];
}

static struct walked_frame locate_caller(const struct walker *walker, uint64_t return_address) {
    return locate(walker, arch_code_address(return_address) - PROCESSOR_CALL_BACKSTEP);
}

static enum step_outcome guess_by_frame_pointer(const struct walker *walker, struct machine *ret) {
    const struct machine *callee = &walker->machine;
    if (!machine_knows(callee, ARCH_REGISTER_FP))
        return STEP_NO_REGISTER;
    uint64_t frame = callee->registers[ARCH_REGISTER_FP];
    uint64_t height = frame - callee->registers[ARCH_REGISTER_SP];
    if (frame % 8 != 0 || height > UINT32_MAX)
        return STEP_FAILED;
    if (!processor_leave_frame(callee, ret))
        return walker->guessed && (callee->stack->flags & USER_STACK_CAPPED) ? STEP_OFF_STACK
                                                                             : STEP_FAILED;
    struct place caller = locate_caller(walker, ret->registers[ARCH_REGISTER_IP]).place;
    return caller.flags & PLACE_UNMAPPED ? STEP_FAILED : STEP_DONE;
}

static bool guess_leaf(const struct walker *walker, struct machine *ret) {
    return !walker->in_call && processor_leave_leaf(&walker->machine, ret) &&
           entry_for(walker, locate_caller(walker, ret->registers[ARCH_REGISTER_IP]).place);
}

static enum step_outcome guess(const struct walker *walker, struct machine *ret) {
    if (processor_suspects_leaf(&walker->machine) && guess_leaf(walker, ret))
        return STEP_DONE;
    enum step_outcome outcome = guess_by_frame_pointer(walker, ret);
    return outcome == STEP_DONE || guess_leaf(walker, ret) ? STEP_DONE : outcome;
}

/* After a guess the stack pointer may be too low. It equals the frame pointer if the tables then
 * find the very frame record that the frame pointer shows. */
static bool step_from_frame_record(struct table_stepper *stepper, const struct frame_entry *entry,
                                   uint64_t address, struct machine callee, struct machine *ret) {
    uint64_t frame = callee.registers[ARCH_REGISTER_FP];
    struct machine recorded;
    if (!machine_knows(&callee, ARCH_REGISTER_FP) || frame < callee.registers[ARCH_REGISTER_SP] ||
        !processor_leave_frame(&callee, &recorded))
        return false;
    machine_set(&callee, ARCH_REGISTER_SP, frame);
    return table_step(stepper, entry, address, &callee, ret) == STEP_DONE &&
           ret->registers[ARCH_REGISTER_IP] == recorded.registers[ARCH_REGISTER_IP] &&
           ret->registers[ARCH_REGISTER_FP] == recorded.registers[ARCH_REGISTER_FP];
}

static enum step_outcome step(const struct walker *walker, const struct frame_entry *entry,
                              struct place place, struct machine *ret) {
    if (!entry)
        return guess(walker, ret);
    struct table_stepper *stepper = stepper_for(walker->unwinder, place.module);
    if (PROCESSOR_FRAME_RECORD_FLOATS && walker->guessed &&
        step_from_frame_record(stepper, entry, place.address, walker->machine, ret))
        return STEP_DONE;
    return table_step(stepper, entry, place.address, &walker->machine, ret);
}

/* A stack grows one way. Only a signal, or a leaf that keeps its return address in a register,
 * leaves the stack pointer no higher. */
static bool is_progress(const struct walker *walker, const struct machine *caller, bool signal) {
    uint64_t before = walker->machine.registers[ARCH_REGISTER_SP];
    uint64_t after = caller->registers[ARCH_REGISTER_SP];
    return after > before || (signal ? after != before : after == before && !walker->in_call);
}

static enum step_outcome advance(struct walker *walker, struct walked_frame *frame) {
    const struct frame_entry *entry = entry_for(walker, frame->place);
    struct machine caller = {0};
    bool signal = processor_leave_signal(&walker->machine, &caller);
    enum step_outcome outcome = signal ? STEP_DONE : step(walker, entry, frame->place, &caller);
    signal |= entry && (entry->flags & FRAME_OF_SIGNAL);
    /* The kernel, not a call, made the handler return here. */
    if (signal && walker->in_call)
        frame->place.address += PROCESSOR_CALL_BACKSTEP;
    if (outcome != STEP_DONE)
        return outcome;
    /* Some runtimes end a stack with a zero, but a page that could not be read looks the same. */
    if (caller.registers[ARCH_REGISTER_IP] == 0 && !signal)
        return walker->guessed || (caller.stack->flags & USER_STACK_HOLES) ? STEP_FAILED
                                                                           : STEP_OUTERMOST;
    if (!is_progress(walker, &caller, signal))
        return STEP_FAILED;

    walker->machine = caller;
    walker->in_call = !signal;
    walker->guessed = !entry && !signal;
    walker->crossed_signal |= signal;
    return STEP_DONE;
}

static enum stack_end end_of(const struct walker *walker, enum step_outcome outcome) {
    const struct user_stack *stack = walker->machine.stack;
    bool inside = walker->machine.registers[ARCH_REGISTER_SP] - stack->address <= stack->bytes;
    if (stack->flags & USER_STACK_FOREIGN)
        return STACK_CUT_FOREIGN;
    if (outcome == STEP_OUTERMOST)
        return STACK_COMPLETE;
    if (outcome == STEP_OFF_STACK && walker->crossed_signal && !inside)
        return STACK_CUT_FOREIGN;
    if (outcome == STEP_OFF_STACK && (stack->flags & USER_STACK_CAPPED))
        return STACK_CUT_BY_LIMIT;
    return outcome == STEP_NO_REGISTER ? STACK_CUT_NO_REGISTER : STACK_CUT_NO_UNWIND;
}

static enum stack_end walk_bytes(struct walker *walker, GArray *frames) {
    struct machine *machine = &walker->machine;
    for (unsigned i = 0; i < MIN(machine->stack->register_count, ARCH_REGISTERS); i++)
        if (machine->stack->valid_registers >> i & 1)
            machine_set(machine, i, user_stack_registers(machine->stack)[i]);
    if (!machine_knows(machine, ARCH_REGISTER_IP) || !machine_knows(machine, ARCH_REGISTER_SP))
        return STACK_CUT_NO_REGISTER;

    enum step_outcome outcome = STEP_DONE;
    while (outcome == STEP_DONE && frames->len < MIN(DEPTH_MAX, machine->stack->bytes / 8 + 2)) {
        uint64_t ip = machine->registers[ARCH_REGISTER_IP];
        struct walked_frame frame =
            walker->in_call ? locate_caller(walker, ip) : locate(walker, ip);
        frame.stack_pointer = machine->registers[ARCH_REGISTER_SP];
        frame.place.flags |= walker->guessed ? PLACE_GUESSED : 0;
        outcome = advance(walker, &frame);
        g_array_append_val(frames, frame);
    }
    return end_of(walker, outcome);
}

static enum stack_end walk_addresses(const struct walker *walker, GArray *frames) {
    const struct user_stack *stack = walker->machine.stack;
    const uint64_t *addresses = user_stack_words(stack);
    for (size_t i = 0; i < MIN(DEPTH_MAX, stack->bytes / sizeof *addresses); i++) {
        struct walked_frame frame =
            i == 0 ? locate(walker, addresses[i]) : locate_caller(walker, addresses[i]);
        if (i > 0 && (frame.place.flags & PLACE_UNMAPPED))
            break;
        frame.place.flags |= i > 0 ? PLACE_GUESSED : 0;
        g_array_append_val(frames, frame);
    }
    return STACK_CUT_FRAME_POINTER;
}

struct walk unwinder_walk(struct unwinder *unwinder, const struct stored_stack *stored) {
    struct walker walker = {.unwinder = unwinder,
                            .moment = address_map_at(unwinder->map, stored->pid, stored->time_ns),
                            .machine.stack = captured_content(stored)};
    struct walk walk = {g_array_new(FALSE, FALSE, sizeof(struct walked_frame)),
                        STACK_CUT_NO_UNWIND};
    if (walker.machine.stack->kind == USER_STACK_BYTES)
        walk.end = walk_bytes(&walker, walk.frames);
    else if (walker.machine.stack->kind == USER_STACK_ADDRESSES)
        walk.end = walk_addresses(&walker, walk.frames);
    return walk;
}
