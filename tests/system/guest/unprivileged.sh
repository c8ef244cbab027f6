# shellcheck shell=bash
# workloads: obedient.c studio_host.c studio_plugin.c
# A user with no capabilities, at Debian's perf_event_paranoid of 3 and under Yama.

[[ $(sysctl --values kernel.perf_event_paranoid) == 3 ]]
scope=$(sysctl --values kernel.yama.ptrace_scope)
trap 'sysctl --quiet kernel.yama.ptrace_scope="$scope" kernel.perf_event_paranoid=3' EXIT
sysctl --quiet kernel.yama.ptrace_scope=1
install --directory --owner=nobody /run/test-home
as_nobody=(systemd-run --quiet --scope --property=TasksMax=infinity prlimit --nofile=1024 --nproc=8192
    setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME=/run/test-home)
run=("${as_nobody[@]}" spikectl run --json --store /run/test-home/store)

# Emulated CPUs cannot wake 4,000 threads twice a second, so these stay parked.
"${run[@]}" --threshold 200ms -- studio_host /usr/local/bin/libstudio_plugin.so 4000 60 20 0 \
    </dev/null 2>/run/test-log | grep '^{' | jq --slurp 'sort_by(.started) | map(select(
        .duration_ns >= 300000000))' >/run/test-verdicts
cat /run/test-log
grep --quiet 'with proc capture: .*a computation has no stack.*perf_event_paranoid is 3' /run/test-log
expect 'map(.cause) == ["sleep", "lock", "compute"]' </run/test-verdicts
expect 'any(.[0].stack[]; .function == "plugin_sleep")' </run/test-verdicts
expect 'any(.[1].stack[]; .function == "plugin_lock")' </run/test-verdicts
expect '.[2] | .stack == [] and any(.warnings[]; contains("has no stack"))' </run/test-verdicts

# The command's children may be read too.
"${run[@]}" --threshold 400ms -- sh -c 'echo sleep 1500 1 child | obedient' |
    grep '"name":"child"' | expect '.cause == "sleep" and any(.stack[]; .function == "do_sleep")'

# A process that was running already may not, and the verdict says why.
start_obedient stranger
"${run[@]}" --threshold 400ms --pid "$(main_pid test-stranger)" >/run/test-out 2>&1 &
eventually grep -q watching /run/test-out
order stranger sleep 1500 1 unread
eventually grep -q '"name":"unread"' /run/test-out
kill $!
wait $!
grep '"name":"unread"' /run/test-out |
    expect '.cause == "sleep" and .stack == [] and (.capture_limits | contains("Yama"))'

sysctl --quiet kernel.perf_event_paranoid=2
echo spin 1500 1 busy | "${run[@]}" --threshold 400ms -- obedient | grep '"name":"busy"' |
    expect '.capture == "perf" and .cause == "compute" and any(.stack[]; .function == "do_spin")'
