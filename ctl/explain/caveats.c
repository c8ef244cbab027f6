#include "explain/caveats.h"

#include <inttypes.h>

#include "common/quantity.h"
#include "explain/clues.h"

const char *stack_end_explanation(enum stack_end end) {
    static const char *const explanations[] = {
        [STACK_CUT_BY_LIMIT] = "it is larger than the copy limit; raise --stack-bytes",
        [STACK_CUT_FOREIGN] = "it is a coroutine's or a signal handler's own stack",
        [STACK_CUT_NO_UNWIND] = "the outermost frame's code has no unwind data",
        [STACK_CUT_NO_REGISTER] = "this capture source cannot read a register that is needed",
        [STACK_CUT_FRAME_POINTER] = "the frame-pointer walk ended; --stacks dwarf may get further",
        [STACK_FILTERED] = "a module filter left it out",
    };
    return end < G_N_ELEMENTS(explanations) ? explanations[end] : NULL;
}

#define add(verdict, ...) g_ptr_array_add((verdict)->caveats, g_strdup_printf(__VA_ARGS__))

static bool is_filtered(const struct snapshot *snapshot, const struct record *record) {
    const struct stack *stack = snapshot_user_stack(snapshot, record);
    if (stack && stack->end == STACK_FILTERED)
        return true;
    if (record->type == RECORD_WAIT)
        return ((const struct record_wait *)record)->flags & WAIT_FILTERED;
    return ((const struct record_sample *)record)->flags & SAMPLE_FILTERED;
}

static void add_stack_caveats(struct verdict *verdict) {
    const struct finding *finding = &verdict->finding;
    if (finding->stack) {
        if (stack_end_explanation(finding->stack->end))
            add(verdict, "The stack is cut: %s.", stack_end_explanation(finding->stack->end));
    } else if (verdict->snapshot->info->options->stacks == STACKS_NONE) {
        add(verdict, "There is no stack because the watch has --stacks none.");
    } else if (finding->evidence && is_filtered(verdict->snapshot, finding->evidence)) {
        add(verdict, "There is no stack because a filter of the watch left it out.");
    } else if (finding->state == STATE_RUNNING && !finding->evidence) {
        add(verdict, "There is no stack because no CPU sample was taken; the time may also have "
                     "been spent in the kernel.");
    } else if (finding->state == STATE_RUNNING) {
        add(verdict, "There is no stack because this capture source could not see where it ran.");
    } else if (finding->waits > 1 && finding->ns / finding->waits < LONG_WAIT_NS) {
        add(verdict, "There is no stack because waits under 1 ms carry none.");
    }
}

static void add_wait_caveats(struct verdict *verdict) {
    const struct finding *finding = &verdict->finding;
    const struct record_wait *wait = finding->segment ? segment_wait(finding->segment) : NULL;
    if (wait && finding->cause == CAUSE_LOCK && !finding->segment->wake &&
        !finding->segment->timed_out && clues_is_timed_futex(verdict->history->clues, wait))
        add(verdict, "The wait has a timeout and its end was not seen, so it may be a sleep.");

    if (verdict->chain->len == 0)
        return;
    const struct link *last = link_at(verdict->chain, verdict->chain->len - 1);
    if (!last->timeline && !last->is_kernel && last->pid != 0 &&
        last->relation != RELATION_STOPPED && last->relation != RELATION_PREEMPTED)
        add(verdict, "Process %" PRIu32 " (%s) is not watched. Watch it too, to see what it did.",
            last->pid, last->thread);
}

void verdict_add_caveats(struct verdict *verdict) {
    const struct window_info *info = verdict->snapshot->info;
    bool is_dump = info->trigger == TRIGGER_DUMP;
    uint64_t unknown_ns = is_dump ? 0 : verdict->profile->state_ns[STATE_UNKNOWN];
    verdict->caveats = g_ptr_array_new_with_free_func(g_free);
    verdict->uncertain = info->lost_records > 0 || unknown_ns > verdict->profile->total_ns / 3;

    if (info->lost_records > 0)
        add(verdict, "%" PRIu64 " records were lost in this window, so the verdict is uncertain.",
            info->lost_records);
    if (unknown_ns > verdict->profile->total_ns / 10)
        add(verdict, "No record covers %s of the spike.", format_duration(unknown_ns).text);
    if (info->at_least)
        add(verdict, "The end was not seen, so the duration is a lower bound.");
    if (info->omitted_stacks > 0)
        add(verdict, "%" PRIu64 " stacks were left out to keep the snapshot within its size limit.",
            info->omitted_stacks);
    if (!is_dump) {
        add_stack_caveats(verdict);
        add_wait_caveats(verdict);
    }
    if (*info->capture_limits)
        add(verdict, "Captured with %s: %s", info->capture, info->capture_limits);

    const struct stack_table *stacks = verdict->snapshot->stacks;
    for (guint i = 0; stacks && i < stacks->warnings->len; i++)
        add(verdict, "%s", (const char *)stacks->warnings->pdata[i]);
}
