#include "watch/upkeep.h"

#include <inttypes.h>

#include "common/clock.h"
#include "watch/planner.h"
#include "watch/roster.h"

/* Beyond a watch's own window, for spikes that last long. */
#define HORIZON_NS (60 * SECOND_NS)
/* With its entry in a hash table. */
#define THREAD_BYTES (sizeof(struct thread) + 48)
#define MAPPING_BYTES 192
#define PROCESS_BYTES 2048
/* The queues of a marker channel count as resident here too. */
#define CHANNEL_BYTES (512U << 10)
#define CHANNELS_CHARGED_MAX 8

uint64_t upkeep_kernel_bytes(const struct recorder *recorder) {
    uint64_t bytes = recorder->usage.buffer_bytes;
    TABLE_FOREACH (const struct process, process, recorder->processes)
        bytes += g_hash_table_size(process->threads) * recorder->capture->thread_bytes;
    return bytes;
}

uint64_t upkeep_committed_bytes(const struct recorder *recorder) {
    uint64_t bytes = upkeep_kernel_bytes(recorder);
    uint64_t channels = 0;
    TABLE_FOREACH (const struct process, process, recorder->processes) {
        bytes += PROCESS_BYTES + g_hash_table_size(process->threads) * THREAD_BYTES +
                 (uint64_t)process->mappings.list->len * MAPPING_BYTES;
        channels += process->channels->len;
    }
    WATCH_FOREACH (watch, recorder, EVERY_WATCH)
        bytes += series_list(watch->series)->len * sizeof(struct series);
    return bytes + MIN(channels, CHANNELS_CHARGED_MAX) * CHANNEL_BYTES;
}

static void forget_the_past(struct recorder *recorder) {
    uint64_t reach_ns = 0;
    WATCH_FOREACH (watch, recorder, EVERY_WATCH) {
        const struct watch_options *options = watch->options;
        reach_ns = MAX(reach_ns, options->before_ns + options->after_ns + options->hang_after_ns +
                                     options->threshold_ns);
        spikes_forget(watch->spikes, minus_or_zero(recorder->now_ns, HORIZON_NS));
    }
    uint64_t horizon_ns = minus_or_zero(recorder->now_ns, reach_ns + HORIZON_NS);
    ring_expire(recorder->ring, horizon_ns);
    TABLE_FOREACH (struct process, process, recorder->processes)
        mappings_expire(&process->mappings, horizon_ns);
}

static void keep_cpu_budget(struct recorder *recorder) {
    static const char *const details[] = {
        [DETAIL_FULL] = "full again",
        [DETAIL_REDUCED] = "reduced: fewer samples and no short waits",
        [DETAIL_MINIMAL] = "minimal: spikes are caught, but culprits may go unnamed",
    };
    struct cpu_budget *budget = &recorder->budget;
    uint64_t spent_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + recorder->usage.cpu_ns;
    if (!cpu_budget_update(budget, recorder->limits.cpu_budget_percent, spent_ns, recorder->now_ns))
        return;
    plan_capture(recorder, NULL);
    recorder_notice(recorder,
                    "recording takes %.1f%% of a core, with a CPU budget of %" PRIu64
                    "%%; detail is now %s",
                    budget->percent, recorder->limits.cpu_budget_percent, details[budget->detail]);
}

void upkeep_run(struct recorder *recorder) {
    recorder->maintained_ns = recorder->now_ns;
    if (recorder->capture->operations->maintain)
        recorder->capture->operations->maintain(recorder->capture);
    roster_maintain(recorder);
    forget_the_past(recorder);
    ring_set_limit(recorder->ring,
                   budget_ring_bytes(recorder->memory_bytes, upkeep_committed_bytes(recorder)));
    keep_cpu_budget(recorder);
}
