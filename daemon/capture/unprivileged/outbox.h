/* Making records. An outbox is a list of them that waits for the next drain. */
#pragma once

#include "capture/unprivileged/glance.h"

/* For a record that does not say which CPU the thread was on. */
#define UNKNOWN_CPU UINT16_MAX

GPtrArray *outbox_new(void);

/* A record of `size` bytes, zero but for its head, for the caller to fill in. */
void *outbox_add(GPtrArray *outbox, enum record_type type, size_t size, struct task_id id,
                 uint64_t time_ns);

/* `stack` may be NULL, and is copied. */
struct record_sample *outbox_add_sample(GPtrArray *outbox, struct task_id id, uint64_t time_ns,
                                        const struct user_stack *stack);

/* Without `place` nothing is known of the wait but its times, which the caller fills in. `memory`
 * may be NULL too. A kernel frame is a GQuark. */
struct record_wait *outbox_add_wait(GPtrArray *outbox, struct task_id id, uint64_t time_ns,
                                    const struct glance *place, const struct wait_memory *memory);
