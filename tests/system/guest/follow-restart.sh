# shellcheck shell=bash
# workloads: obedient.c
# --unit and --cgroup find a program that already runs, and its successor after a restart.

start_obedient studio
spikectl watch by-unit --unit test-studio.service --threshold 400ms
spikectl watch by-cgroup --cgroup /system.slice/test-studio.service --threshold 400ms
status_has '[.watches[].processes] == [1, 1]'

systemctl restart test-studio.service
order studio spin 1 1 successor
eventually status_has 'all(.watches[]; any(.series[]; .name == "successor"))'

order studio sleep 800 1 afterwards
both_report() {
    spikectl list --json | expect "[.[] | select(.name == \"afterwards\") | [.watch, .pid]] | sort ==
        [[\"by-cgroup\", $1], [\"by-unit\", $1]]"
}
eventually both_report "$(main_pid test-studio)"
