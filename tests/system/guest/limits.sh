# shellcheck shell=bash
# workloads: obedient.c
# The causes that need a cgroup's limits: CPU throttling and memory pressure.

start_obedient throttled
start_obedient squeezed
spikectl watch throttled --unit test-throttled.service --threshold 400ms --hang-after 1min
spikectl watch squeezed --unit test-squeezed.service --threshold 400ms --hang-after 1min
eventually sees_markers throttled
eventually sees_markers squeezed

systemctl set-property --runtime test-throttled.service CPUQuota=10%
order throttled spin 2000 1 rationed
verdict_of rationed | expect '.cause == "throttled" and any(.stack[]; .function == "do_spin")'

systemctl set-property --runtime test-squeezed.service MemoryHigh=2M
order squeezed allocate 2000 1 greedy
verdict_of greedy | expect '.cause == "memory" and any(.stack[]; .function == "do_allocate")'
