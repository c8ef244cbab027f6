/* The ring buffer to the daemon. It is polled, so a record wakes the daemon only if it is urgent
 * or the buffer is filling up. */
#pragma once

#include "capture/bpf/kernel/state.h"

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

const volatile uint64_t buffer_bytes = 1;

uint64_t lost_records;
/* Of those, the ones that say which threads exist. */
uint64_t lost_lifecycle;
/* The daemon clears it before it drains. */
uint32_t daemon_was_woken;

INLINE uint64_t buffer_used(void) {
    return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
}

INLINE uint64_t wakeup_flags(bool is_urgent) {
    if (is_urgent)
        return BPF_RB_FORCE_WAKEUP;
    if (daemon_was_woken || buffer_used() < buffer_bytes / 8)
        return BPF_RB_NO_WAKEUP;
    daemon_was_woken = true;
    return BPF_RB_FORCE_WAKEUP;
}

INLINE struct record record_head(enum record_type type, uint32_t size, uint32_t pid, uint32_t tid,
                                 uint64_t time_ns) {
    return (struct record){
        .time_ns = time_ns,
        .size = size,
        .type = (uint16_t)type,
        .cpu = (uint16_t)bpf_get_smp_processor_id(),
        .pid = pid,
        .tid = tid,
    };
}

INLINE bool write_record(void *record, uint32_t size, bool is_urgent) {
    if (bpf_ringbuf_output(&records, record, size, wakeup_flags(is_urgent)) == 0)
        return true;
    ATOMIC_ADD(&lost_records, 1);
    return false;
}
