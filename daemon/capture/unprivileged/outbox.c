#include "capture/unprivileged/outbox.h"

#include <string.h>

#include "common/record.h"

GPtrArray *outbox_new(void) {
    return g_ptr_array_new_with_free_func(g_free);
}

void *outbox_add(GPtrArray *outbox, enum record_type type, size_t size, struct task_id id,
                 uint64_t time_ns) {
    struct record *record = g_malloc0(size);
    *record = (struct record){time_ns, (uint32_t)size, (uint16_t)type, UNKNOWN_CPU, id.pid, id.tid};
    g_ptr_array_add(outbox, record);
    return record;
}

static void *add_with_stacks(GPtrArray *outbox, struct record head, struct task_id id,
                             uint64_t kernel_frame, const struct user_stack *stack) {
    size_t kernel_size = kernel_frame ? sizeof kernel_frame : 0;
    size_t user_size = stack ? user_stack_size(stack) : 0;
    char *record =
        outbox_add(outbox, head.type, head.size + kernel_size + user_size, id, head.time_ns);
    struct record_stacks stacks = {(uint16_t)head.size, kernel_frame != 0, stack != NULL};
    memcpy(record + sizeof head, &stacks, sizeof stacks);
    memcpy(record + head.size, &kernel_frame, kernel_size);
    if (stack)
        memcpy(record + head.size + kernel_size, stack, user_size);
    return record;
}

struct record_sample *outbox_add_sample(GPtrArray *outbox, struct task_id id, uint64_t time_ns,
                                        const struct user_stack *stack) {
    struct record head = {time_ns, sizeof(struct record_sample), .type = RECORD_SAMPLE};
    struct record_sample *sample = add_with_stacks(outbox, head, id, 0, stack);
    sample->syscall = NO_SYSCALL;
    return sample;
}

struct record_wait *outbox_add_wait(GPtrArray *outbox, struct task_id id, uint64_t time_ns,
                                    const struct glance *place, const struct wait_memory *memory) {
    struct record head = {time_ns, sizeof(struct record_wait), .type = RECORD_WAIT};
    struct record_wait *wait = add_with_stacks(outbox, head, id, place ? place->kernel_function : 0,
                                               memory ? memory->stack : NULL);
    wait->state = (uint16_t)(place ? place->state : WAIT_SLEEPING);
    wait->syscall = place ? place->syscall : UNKNOWN_SYSCALL;
    wait->lock_owner = memory ? memory->lock_owner : 0;
    if (place)
        memcpy(wait->arguments, place->arguments, sizeof wait->arguments);
    return wait;
}
