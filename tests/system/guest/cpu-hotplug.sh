# shellcheck shell=bash
# workloads: obedient.c
# Capture starts while a CPU is offline, and samples that CPU once it is back, or was cycled.

switch=/sys/devices/system/cpu/cpu1/online
trap 'echo 1 >$switch' EXIT

echo 0 >$switch
start_obedient studio
spikectl watch studio --unit test-studio.service --threshold 400ms
eventually sees_markers studio

# The daemon may take a moment to notice the CPU.
attempt=0
is_sampled_on_cpu1() {
    taskset --all-tasks --pid --cpu-list 1 "$(main_pid test-studio)"
    attempt=$((attempt + 1))
    order studio spin 1000 1 "attempt-$attempt"
    verdict_of "attempt-$attempt" |
        expect '.cause == "compute" and any(.stack[]; .function == "do_spin")'
}

echo 1 >$switch
eventually is_sampled_on_cpu1

echo 0 >$switch
echo 1 >$switch
eventually is_sampled_on_cpu1
