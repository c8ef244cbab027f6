#include "capture/unprivileged/thread_events.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "arch/arch.h"
#include "capture/perf_ring.h"
#include "common/clock.h"
#include "common/error.h"
#include "common/files.h"
#include "common/record.h"

#define SWITCH_RING_BYTES MAX(32U << 10, (size_t)getpagesize())
#define SAMPLE_RING_BYTES_MIN MAX(64U << 10, (size_t)getpagesize())
/* Each sample takes its full size in the ring, however little of the stack is in use. */
#define SAMPLES_PER_RING 16
#define SAMPLED_STACK_BYTES_MAX (63U << 10)

/* The kernel's number for each register, in DWARF order. */
static const uint8_t perf_registers[ARCH_REGISTERS] = ARCH_PERF_REGISTERS;

struct thread_events {
    struct perf_ring *switches; /* apart, so that large samples cannot crowd them out */
    struct perf_ring *samples;
    size_t bytes;
    uint64_t period_ns;
    uint64_t sample_type;
    uint32_t stack_bytes;
};

/* How both a sample and a switch begin. */
struct timed_event {
    struct perf_event_header header;
    uint64_t time_ns;
    uint32_t cpu;
    uint32_t reserved;
    uint64_t rest[];
};

struct lost_event {
    struct perf_event_header header;
    uint64_t id;
    uint64_t count;
};

static struct perf_event_attr attributes_of(uint64_t software_event) {
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = software_event,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .exclude_callchain_kernel = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

int thread_events_try(GError **error) {
    struct perf_event_attr attributes = attributes_of(PERF_COUNT_SW_DUMMY);
    int fd = perf_open(&attributes, 0, -1);
    if (fd >= 0)
        return fd;
    int code = errno;
    g_autofree char *setting = file_text_at(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", 64);
    long paranoia = setting ? strtol(setting, NULL, 10) : 0;
    if (paranoia > 2)
        error_set(error, 0,
                  "perf_event_paranoid is %ld, which forbids perf events; have root run `sysctl "
                  "kernel.perf_event_paranoid=2`",
                  paranoia);
    else
        error_set(error, 0,
                  "cannot open a perf event: %s; the kernel needs CONFIG_PERF_EVENTS, and a "
                  "container must allow perf_event_open",
                  g_strerror(code));
    return -1;
}

static uint64_t register_mask(void) {
    uint64_t mask = 0;
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        mask |= UINT64_C(1) << perf_registers[i];
    return mask;
}

static struct perf_ring *open_ring(struct perf_event_attr *attributes, struct task_id id,
                                   size_t bytes) {
    /* Nobody waits on it, so wake-ups are as rare as they can be. */
    attributes->watermark = 1;
    attributes->wakeup_watermark = (uint32_t)bytes;
    int fd = perf_open(attributes, (int)id.tid, -1);
    return fd < 0 ? NULL : perf_ring_new(fd, bytes);
}

static bool open_samples(struct thread_events *events, struct task_id id,
                         const struct process_rules *rules, size_t ring_bytes) {
    struct perf_event_attr attributes = attributes_of(PERF_COUNT_SW_CPU_CLOCK);
    attributes.sample_period = events->period_ns;
    if (!(rules->flags & PROCESS_FRAME_POINTERS)) {
        size_t room = MIN(ring_bytes / SAMPLES_PER_RING, SAMPLED_STACK_BYTES_MAX);
        events->stack_bytes = (uint32_t)padded_size(MIN(rules->stack_bytes, room));
        attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attributes.sample_regs_user = register_mask();
        attributes.sample_stack_user = events->stack_bytes;
    } else if (!(rules->flags & PROCESS_NO_STACKS)) {
        attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
    }
    events->sample_type = attributes.sample_type;
    events->samples = open_ring(&attributes, id, ring_bytes);
    events->bytes = SWITCH_RING_BYTES + ring_bytes;
    return events->samples != NULL;
}

struct thread_events *thread_events_open(struct task_id id, const struct process_rules *rules,
                                         uint64_t period_ns, size_t ring_bytes) {
    struct thread_events *events = g_new0(struct thread_events, 1);
    events->period_ns = period_ns;
    struct perf_event_attr attributes = attributes_of(PERF_COUNT_SW_DUMMY);
    attributes.context_switch = 1;
    events->switches = open_ring(&attributes, id, SWITCH_RING_BYTES);
    for (; events->switches && ring_bytes >= SAMPLE_RING_BYTES_MIN; ring_bytes /= 2)
        if (open_samples(events, id, rules, ring_bytes))
            return events;
    int code = errno;
    thread_events_free(events);
    errno = code;
    return NULL;
}

void thread_events_free(struct thread_events *events) {
    if (!events)
        return;
    perf_ring_free(events->switches);
    perf_ring_free(events->samples);
    g_free(events);
}

size_t thread_events_bytes(const struct thread_events *events) {
    return events ? events->bytes : 0;
}

struct draining {
    const struct thread_events *events;
    struct trail *trail;
    const struct process_plan *plan;
    uint64_t main_stack_top;
    uint64_t lost_samples;
};

/* The kernel's ABI word, the registers in its order, the room for the stack, the stack, and how
 * much of it was readable. */
static struct user_stack *stack_of_bytes(const struct draining *draining, const uint64_t *words) {
    if (words[0] != PERF_SAMPLE_REGS_ABI_64)
        return NULL;
    uint64_t mask = register_mask();
    uint64_t registers[ARCH_REGISTERS];
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        registers[i] =
            words[1 + __builtin_popcountll(mask & ((UINT64_C(1) << perf_registers[i]) - 1))];
    const uint64_t *dump = words + 1 + ARCH_REGISTERS;
    uint64_t readable = dump[0] ? dump[1 + dump[0] / sizeof *dump] : 0;

    struct stack_limits limits = {draining->main_stack_top, (uint32_t)(readable & ~UINT64_C(7))};
    struct user_stack *stack =
        user_stack_for(draining->trail->id, registers[ARCH_REGISTER_SP], limits);
    if (readable < dump[0])
        stack->flags &= (uint16_t)~USER_STACK_CAPPED;
    for (unsigned i = 0; i < ARCH_REGISTERS; i++)
        user_stack_set(stack, i, registers[i]);
    memcpy((void *)user_stack_words(stack), dump + 1, stack->bytes);
    return stack;
}

/* A count, and then addresses, the first of which only says that they are the program's. */
static struct user_stack *stack_of_addresses(const uint64_t *words) {
    if (words[0] < 2)
        return NULL;
    struct user_stack head = {.bytes = (uint32_t)((words[0] - 1) * sizeof *words),
                              .kind = USER_STACK_ADDRESSES,
                              .register_count = ARCH_REGISTERS};
    struct user_stack *stack = g_malloc0(user_stack_size(&head));
    *stack = head;
    user_stack_set(stack, ARCH_REGISTER_IP, words[2]);
    memcpy((void *)user_stack_words(stack), words + 2, head.bytes);
    return stack;
}

static bool samples_cpu(const struct process_plan *plan, uint32_t cpu) {
    return !(plan->rules.flags & PROCESS_SOME_CPUS) ||
           (plan->cpus[cpu / 64 % PLAN_CPU_WORDS] >> cpu % 64 & 1);
}

static void take_sample(void *user, const struct perf_event_header *header) {
    struct draining *draining = user;
    const struct timed_event *event = (const struct timed_event *)header;
    if (header->type == PERF_RECORD_LOST)
        draining->lost_samples += ((const struct lost_event *)header)->count;
    if (header->type != PERF_RECORD_SAMPLE || !draining->plan ||
        !samples_cpu(draining->plan, event->cpu))
        return;

    g_autofree struct user_stack *stack = NULL;
    if (draining->events->sample_type & PERF_SAMPLE_STACK_USER)
        stack = stack_of_bytes(draining, event->rest);
    else if (draining->events->sample_type & PERF_SAMPLE_CALLCHAIN)
        stack = stack_of_addresses(event->rest);
    struct trail *trail = draining->trail;
    struct record_sample *sample =
        outbox_add_sample(trail->outbox, trail->id, event->time_ns, stack);
    sample->head.cpu = (uint16_t)event->cpu;
    sample->period_ns = (uint32_t)draining->events->period_ns;
}

/* The counters account for the time of switches that are lost. */
static void take_switch(void *user, const struct perf_event_header *header) {
    struct draining *draining = user;
    const struct timed_event *event = (const struct timed_event *)header;
    if (header->type == PERF_RECORD_LOST)
        trail_break_switches(draining->trail, true);
    if (header->type != PERF_RECORD_SWITCH)
        return;
    struct context_switch change = {
        .time_ns = event->time_ns,
        .cpu = (uint16_t)event->cpu,
        .is_out = header->misc & PERF_RECORD_MISC_SWITCH_OUT,
        .is_preemption = header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
    };
    trail_switch(draining->trail, &change);
}

uint64_t thread_events_drain(struct thread_events *events, struct trail *trail,
                             const struct process_plan *plan, uint64_t main_stack_top) {
    struct draining draining = {events, trail, plan, main_stack_top, .lost_samples = 0};
    perf_ring_drain(events->switches, take_switch, &draining);
    perf_ring_drain(events->samples, take_sample, &draining);
    return draining.lost_samples;
}
