/* One-shot timers on a clock that steps of the wall clock do not move. */
#pragma once

#include <stdint.h>
#include <systemd/sd-event.h>

#include "common/clock.h"

/* Replaces *timer by one that fires after `delay_ns`, or up to a tenth of that later. */
static inline int timer_restart(sd_event *event, sd_event_source **timer, uint64_t delay_ns,
                                sd_event_time_handler_t fired, void *user) {
    uint64_t delay_us = delay_ns / MICROSECOND_NS + 1;
    uint64_t slack_us = delay_us < 600000000 ? delay_us / 10 + 1 : 60000000;
    *timer = sd_event_source_disable_unref(*timer);
    return sd_event_add_time_relative(event, timer, CLOCK_BOOTTIME, delay_us, slack_us, fired,
                                      user);
}
