#include "render/wording.h"

#include <inttypes.h>

#include "common/quantity.h"
#include "common/text.h"
#include "explain/phrases.h"

static void add_subject(GString *text, const struct window_info *info) {
    static const struct {
        const char *noun;
        const char *ended;
        const char *ongoing;
    } triggers[TRIGGER_KINDS] = {
        [TRIGGER_FRAME] = {"frame", "took", "has not ended after"},
        [TRIGGER_TASK] = {"task", "took", "has not ended after"},
        [TRIGGER_FUNCTION] = {"function", "took", "has not returned after"},
        [TRIGGER_USDT] = {"probe span", "took", "has not ended after"},
        [TRIGGER_LOOP] = {"an event-loop turn", "took", "has not ended after"},
        [TRIGGER_BLOCKED] = {"blocked", "for", "so far for"},
        [TRIGGER_STARVED] = {"kept from running", "for", "so far for"},
        [TRIGGER_BUSY] = {"busy", "for", "so far for"},
        [TRIGGER_DUMP] = {"dump", "of the last", "of the last"},
    };
    g_string_append(text, triggers[info->trigger].noun);
    if (info->trigger <= TRIGGER_USDT)
        g_string_append_printf(text, " %s", info->name);
    else if (info->trigger == TRIGGER_DUMP && *info->name && !g_str_equal(info->name, "dump"))
        g_string_append_printf(text, " \"%s\"", info->name);
    g_string_append_printf(text, " %s %s%s",
                           info->ongoing ? triggers[info->trigger].ongoing
                                         : triggers[info->trigger].ended,
                           info->at_least && !info->ongoing ? "at least " : "",
                           format_duration(info->end_ns - info->begin_ns).text);
}

char *wording_headline(const struct window_info *info) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s[%" PRIu64 "]", info->process, info->pid);
    bool is_plain_main = info->tid == info->pid && g_str_equal(info->thread, info->process);
    if (info->trigger != TRIGGER_DUMP && !is_plain_main)
        g_string_append_printf(text, " thread %s", info->thread);
    g_string_append(text, ": ");
    add_subject(text, info);
    if (info->typical_ns)
        g_string_append_printf(text, " (usually %s)", format_duration(info->typical_ns).text);
    return text_printable(text->str);
}

char *wording_link(const struct verdict *verdict, guint index) {
    const struct link *link = link_at(verdict->chain, index);
    const struct finding *finding = &link->finding;
    g_autoptr(GString) text = g_string_new(NULL);
    phrase_relation(text, verdict, index, true);
    if (link->cgroup)
        g_string_append_printf(text, " in cgroup %s", link->cgroup);

    if (link->relation == RELATION_PREEMPTED) {
        g_string_append_printf(text, ": had the CPU for %s", format_duration(link->blamed_ns).text);
    } else if (finding->state != STATE_UNKNOWN) {
        g_string_append(text, ": ");
        phrase_loss(text, verdict->history, finding);
        phrase_second_cause(text, finding);
    } else if (link->relation != RELATION_STOPPED) {
        g_string_append(text, link->timeline ? ": what it did meanwhile was not recorded"
                                             : ": not watched");
    }
    return text_printable(text->str);
}

static const char *advice_for_cause(enum cause cause) {
    static const char *const advice[CAUSES] = {
        [CAUSE_COMPUTE] = "Do less work there, or move it out of the time-critical path.",
        [CAUSE_KERNEL] = "Make that system call on less data, or outside the time-critical path.",
        [CAUSE_LOCK] = "Find who holds it; a dump taken during the wait shows every thread.",
        [CAUSE_SLEEP] = "Remove the sleep, or wait for the event itself.",
        [CAUSE_DISK] = "Move the I/O to another thread, or see what else loads the disk.",
        [CAUSE_PEER] = "Look at the other end, or make the call without blocking.",
        [CAUSE_CHILD] = "Wait for the child outside the time-critical path.",
        [CAUSE_DEVICE] = "See what the device was busy with, using its vendor's tools.",
        [CAUSE_PAGE_FAULT] = "Touch or mlock() that memory beforehand, and reuse it.",
        [CAUSE_MEMORY] = "Raise the cgroup's memory limit, or free memory on the host.",
        [CAUSE_KERNEL_LOCK] =
            "Move that call, or the lock's other users, out of the time-critical path.",
        [CAUSE_PREEMPTED] = "Raise the thread's priority, or give it a CPU of its own.",
        [CAUSE_THROTTLED] = "Raise the cgroup's CPU limit (cpu.max, CPUQuota=), or remove it.",
        [CAUSE_STOPPED] = "Find out why the process was stopped.",
        [CAUSE_INTERRUPT] = "Steer interrupts away from this CPU (/proc/irq/*/smp_affinity).",
        [CAUSE_STEAL] = "Move the virtual machine to dedicated CPUs or a quieter host.",
    };
    return advice[cause];
}

static const char *advice_for_culprit(const struct link *culprit) {
    enum cause cause = culprit->finding.cause;
    bool held_lock = culprit->relation == RELATION_RELEASED || culprit->relation == RELATION_HOLDS;
    if (held_lock && cause == CAUSE_PREEMPTED)
        return "Raise the holder's priority, or use a mutex with priority inheritance.";
    if (cause_is_external(cause) || cause == CAUSE_MEMORY)
        return advice_for_cause(cause);
    if (held_lock && cause != CAUSE_UNKNOWN)
        return "Have the holder release the lock before it does that.";
    return "Speed up the last thread in the chain, or stop waiting for it here.";
}

const char *wording_advice(const struct verdict *verdict) {
    if (verdict->deadlock_tid)
        return "Take these locks in one order everywhere, and none of them twice.";
    if (verdict->snapshot->info->trigger == TRIGGER_DUMP)
        return NULL;

    /* The last link that was waited for, as against one that merely got in the way. */
    const struct link *culprit = NULL;
    enum cause cause = verdict->finding.cause;
    for (guint i = 0; i < verdict->chain->len && !cause_is_external(cause); i++) {
        if (cause == CAUSE_KERNEL_LOCK)
            break;
        culprit = link_at(verdict->chain, i);
        cause = culprit->finding.cause;
    }
    return culprit ? advice_for_culprit(culprit) : advice_for_cause(cause);
}
