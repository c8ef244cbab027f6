# shellcheck shell=bash
# workloads: event_loop.c
# The loop and function triggers, on another user's program that has no markers.

start_workload looping "event_loop epoll"
spikectl watch looping --unit test-looping.service --trigger loop --threshold 400ms
order looping sleep 1
order looping sleep 800
verdict_of loop | expect '.cause == "sleep" and any(.stack[]; .function == "handle_request")'

# This kernel has kprobes, so the host's other system calls pass no hook.
tracepoints=$(grep -rhs '^tp_name' "/proc/$(main_pid spiked)/fdinfo" || true)
grep -q sched_switch <<<"$tracepoints"
refused grep -q sys_enter <<<"$tracepoints"
spikectl unwatch looping

spikectl watch calling --unit test-looping.service --trigger function:handle_request \
    --threshold 400ms
order looping sleep 1
order looping sleep 800
verdict_of handle_request | expect '.trigger == "function" and .cause == "sleep"'
