# shellcheck shell=bash
# workloads: obedient.c own_stalls.c thread_culprits.c process_culprits.c
# Causes and culprits are told by the names of kernel functions, which differ between kernels.

spikectl watch planted --exe '*/own_stalls' --exe '*_culprits' --threshold 250ms --hang-after 1min

# planted PROGRAM STALL: prints the verdict on the frame that stalls.
planted() {
    eventually sees_markers planted | "$@"
    verdict_of "$2"
}

planted own_stalls timeout | expect '.cause == "sleep" and .chain == []'
planted thread_culprits holder_sleeps | expect '.cause == "lock" and .chain[0].thread == "culprit"'
planted process_culprits tcp | expect '.cause == "peer" and .chain[0].thread == "culprit"'
planted process_culprits stopped | expect '.cause == "stopped" and .chain[0].thread == "culprit"'
spikectl unwatch planted

start_obedient frozen
spikectl watch frozen --unit test-frozen.service --trigger starved --threshold 1s --hang-after 1min
eventually status_has 'any(.watches[]; .name == "frozen" and .processes > 0)'
systemctl freeze test-frozen.service
sleep 2
systemctl thaw test-frozen.service
verdict_of starved | expect '.cause == "stopped" and (.summary | contains("freezer"))'
