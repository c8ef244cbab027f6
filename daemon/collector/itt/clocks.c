/* ITT's tasks and markers that the program times with a clock of its own. */
#include "collector/itt/objects.h"
#include "collector/tasks.h"
#include "collector/writer.h"
#include "common/clock.h"

#define CLOCKS_MAX 256

struct clock_info {
    uint64_t frequency_hz;
    uint64_t base; /* the clock's reading at the time of the query */
};

typedef void query_function(struct clock_info *info, void *argument);

struct itt_clock {
    struct clock_info info;
    query_function *query;
    void *argument;
    _Atomic uint64_t resets_seen; /* these two stand in ITT's spare fields */
    uint64_t base_ns;
    void *next;
};

static struct itt_clock clocks[CLOCKS_MAX];
static _Atomic uint64_t clocks_made;
static _Atomic uint64_t resets;

static void calibrate(struct itt_clock *clock) {
    atomic_store(&clock->resets_seen, atomic_load(&resets));
    if (clock->query)
        clock->query(&clock->info, clock->argument);
    clock->base_ns = monotonic_ns();
}

static struct itt_clock *create_clock(query_function *query, void *argument) {
    static struct itt_clock stopped;
    uint64_t index = atomic_fetch_add(&clocks_made, 1);
    if (index >= CLOCKS_MAX) {
        writer_refuse();
        return &stopped;
    }
    clocks[index].query = query;
    clocks[index].argument = argument;
    calibrate(&clocks[index]);
    return &clocks[index];
}

/* Each clock is queried again when it is next used: the others' code may be unloaded by now. */
static void reset_clocks(void) {
    atomic_fetch_add(&resets, 1);
}

/* Without a working clock, and for times still to come, the moment of the call has to do. */
static uint64_t time_of(struct itt_clock *clock, uint64_t reading) {
    if (!clock)
        return TASK_NOW;
    if (atomic_load(&clock->resets_seen) != atomic_load(&resets))
        calibrate(clock);
    uint64_t frequency_hz = clock->info.frequency_hz;
    if (!frequency_hz)
        return TASK_NOW;
    __int128 ticks = (int64_t)(reading - clock->info.base);
    __int128 time_ns = clock->base_ns + ticks * SECOND_NS / frequency_hz;
    uint64_t now_ns = monotonic_ns();
    return time_ns > 0 && time_ns < now_ns ? (uint64_t)time_ns : now_ns;
}

static void begin_task(struct itt_domain *domain UNUSED, struct itt_clock *clock, uint64_t reading,
                       struct itt_id id UNUSED, struct itt_id parent UNUSED,
                       struct itt_label *label) {
    task_push(itt_name(label), time_of(clock, reading));
}

static void begin_function_task(struct itt_domain *domain UNUSED, struct itt_clock *clock,
                                uint64_t reading, struct itt_id id UNUSED,
                                struct itt_id parent UNUSED, const void *function) {
    task_push(itt_name_of_function(function), time_of(clock, reading));
}

static void end_task(struct itt_domain *domain UNUSED, struct itt_clock *clock, uint64_t reading) {
    task_pop(time_of(clock, reading));
}

static void begin_overlapped(struct itt_domain *domain, struct itt_clock *clock, uint64_t reading,
                             struct itt_id id, struct itt_id parent UNUSED,
                             struct itt_label *label) {
    task_begin_loose(SPAN_OF_TASK, itt_id_in(domain, &id), itt_name(label),
                     time_of(clock, reading));
}

static void end_overlapped(struct itt_domain *domain, struct itt_clock *clock, uint64_t reading,
                           struct itt_id id) {
    task_end_loose(SPAN_OF_TASK, itt_id_in(domain, &id), time_of(clock, reading));
}

/* A note stands at the moment of the call. */
static void add_marker(struct itt_domain *domain UNUSED, struct itt_clock *clock UNUSED,
                       uint64_t reading UNUSED, struct itt_id id UNUSED, struct itt_label *label,
                       int scope UNUSED) {
    note_marker(itt_name(label));
}

const struct itt_function itt_clock_functions[] = {
    ITT_FUNCTION("clock_domain_create", create_clock),
    ITT_FUNCTION("clock_domain_reset", reset_clocks),
    ITT_FUNCTION("task_begin_ex", begin_task),
    ITT_FUNCTION("task_begin_fn_ex", begin_function_task),
    ITT_FUNCTION("task_end_ex", end_task),
    ITT_FUNCTION("task_begin_overlapped_ex", begin_overlapped),
    ITT_FUNCTION("task_end_overlapped_ex", end_overlapped),
    ITT_FUNCTION("marker_ex", add_marker),
    {0},
};
