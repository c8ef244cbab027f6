/* The two perf events of each CPU: the clock that runs the tick program, and the sideband. */
#pragma once

#include "capture/bpf/loader.h"

struct cpus;

/* Opens them on each CPU that is online. NULL with an error. */
struct cpus *cpus_open(struct programs *programs, const struct capture_request *request,
                       uint64_t period_ns, GError **error);
void cpus_free(struct cpus *cpus);

void cpus_set_period(struct cpus *cpus, uint64_t period_ns);

/* Delivers the sideband. */
void cpus_drain(struct cpus *cpus);

/* Reads what the programs have counted, and reopens the events of a CPU that has stopped ticking:
 * they do not survive its going offline. Call about once a second. */
void cpus_maintain(struct cpus *cpus);

/* Its buffers, the programs' time as of the last cpus_maintain(), and the sideband's gaps. */
struct capture_usage cpus_usage(const struct cpus *cpus);
