/* The `function` and `usdt` triggers.
 *
 * A return probe would replace the return address, which breaks exceptions and unwinding. So the
 * daemon is told each place that a call will return to, and puts a plain probe there. A call that
 * is left some other way is over once the stack has moved on. */
#pragma once

#include "capture/bpf/kernel/spans.h"

#define CALLERS_MAX 4096
/* By then the daemon has put its probe on a caller. */
#define CALLER_SETTLED_NS 100000000ULL
/* Another module may have been loaded at the same address. */
#define CALLER_REPEAT_NS 10000000000ULL

struct caller_key {
    uint64_t serial;
    uint64_t return_address;
};

struct caller_times {
    uint64_t first_ns;
    uint64_t told_ns;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, CALLERS_MAX);
    __type(key, struct caller_key);
    __type(value, struct caller_times);
} callers SEC(".maps");

INLINE struct timed_span span_of_call(const struct thread_state *thread,
                                      const struct call_state *call) {
    return (struct timed_span){
        .begin_ns = call->begin_ns,
        .late_ns = call->sp ? late_ns(thread, TRIGGER_FUNCTION) : late_ns(thread, TRIGGER_USDT),
        .trigger = call->sp ? TRIGGER_FUNCTION : TRIGGER_USDT,
        .counter = call->counter,
    };
}

/* Only for the current task. */
INLINE bool call_is_alive(const struct call_state *call, uint64_t sp) {
    if (!call->sp)
        return true;
    if (!ARCH_RETURN_ADDRESS_ON_STACK)
        return sp <= call->sp;
    return sp < call->sp && read_user_64(call->sp - sizeof(uint64_t)) == call->return_address;
}

INLINE void call_end(struct thread_state *thread, struct call_state *call, uint64_t end_ns,
                     uint8_t flags) {
    struct timed_span span = span_of_call(thread, call);
    span.flags = flags;
    call->begin_ns = 0;
    close_span(thread, &span, end_ns);
}

/* Where the return was not probed yet, the call may well have returned at once. */
INLINE void call_lose(struct thread_state *thread, struct call_state *call) {
    call_end(thread, call, call->seen_ns, call->return_is_probed ? SPAN_AT_LEAST : SPAN_ABANDONED);
}

/* Adds the call to `spans` if it is still open. Only for the current task. */
VERIFIED_ONCE int call_check(struct thread_state *thread, struct call_state *call,
                             struct open_spans *spans, uint64_t sp, uint64_t now_ns) {
    if (!thread || !call || !call->begin_ns)
        return 0;
    if (!call_is_alive(call, sp)) {
        call_lose(thread, call);
        return 0;
    }
    call->seen_ns = now_ns;
    struct timed_span span = span_of_call(thread, call);
    return note_open_span(spans, &span);
}

/* A call that was open as its thread left the CPU still is when the thread returns. */
VERIFIED_ONCE int calls_resume(struct thread_state *thread, uint64_t now_ns) {
    for (unsigned i = 0; thread && i < PROBES_PER_PROCESS; i++)
        if (thread->calls[i].begin_ns)
            thread->calls[i].seen_ns = now_ns;
    return 0;
}

/* True if the daemon has had time to probe the place. */
INLINE bool announce_caller(const struct thread_state *thread, union probe_tag tag,
                            uint64_t return_address, uint64_t now_ns) {
    struct caller_key key = {.serial = tag.serial, .return_address = return_address};
    const struct caller_times *known = bpf_map_lookup_elem(&callers, &key);
    struct caller_times times = {.first_ns = known ? known->first_ns : now_ns, .told_ns = now_ns};
    if (!known || now_ns - known->told_ns > CALLER_REPEAT_NS) {
        struct record_caller record = {
            .head = record_head(RECORD_CALLER, sizeof record, thread->pid, thread->tid, now_ns),
            .return_address = return_address,
            .probe = tag.bits,
        };
        if (write_record(&record, sizeof record, true))
            bpf_map_update_elem(&callers, &key, &times, BPF_ANY);
    }
    return now_ns - times.first_ns > CALLER_SETTLED_NS;
}

INLINE void call_enter(struct thread_state *thread, struct call_state *call, union probe_tag tag,
                       const struct pt_regs *regs, uint64_t now_ns) {
    uint64_t sp = ARCH_SP(regs);
    uint64_t sp_after = sp + (ARCH_RETURN_ADDRESS_ON_STACK ? sizeof(uint64_t) : 0);
    if (call->begin_ns) {
        if (sp_after < call->sp && call_is_alive(call, sp))
            return;
        call_lose(thread, call);
    }
    uint64_t return_address =
        ARCH_RETURN_ADDRESS_ON_STACK ? read_user_64(sp) : ARCH_LINK_REGISTER(regs);
    return_address = arch_code_address(return_address);
    *call = (struct call_state){
        .begin_ns = now_ns,
        .seen_ns = now_ns,
        .sp = sp_after,
        .return_address = return_address,
        .counter = tag.counter,
        .return_is_probed = announce_caller(thread, tag, return_address, now_ns),
    };
}

INLINE void call_return(struct thread_state *thread, struct call_state *call,
                        const struct pt_regs *regs, uint64_t now_ns) {
    if (!call->begin_ns || ARCH_SP(regs) < call->sp)
        return;
    if (ARCH_SP(regs) == call->sp && ARCH_IP(regs) == call->return_address)
        call_end(thread, call, now_ns, 0);
    else
        call_lose(thread, call);
}

INLINE void call_probe_hit(struct thread_state *thread, union probe_tag tag,
                           const struct pt_regs *regs, uint64_t now_ns) {
    struct call_state *call = &thread->calls[tag.slot % PROBES_PER_PROCESS];
    /* The slot may have served another trigger. */
    if (call->counter != tag.counter)
        call->begin_ns = 0;
    thread->runs_spans = true;

    if (tag.role == PROBE_ENTRY)
        call_enter(thread, call, tag, regs, now_ns);
    else if (tag.role == PROBE_RETURN)
        call_return(thread, call, regs, now_ns);
    else if (tag.role == PROBE_END)
        call_end(thread, call, now_ns, 0);
    else
        *call = (struct call_state){.begin_ns = now_ns, .counter = tag.counter};
}
