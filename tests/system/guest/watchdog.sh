# shellcheck shell=bash
# workloads: obedient.c
# systemd replaces a daemon that is stuck, and its successor watches the same program.

[[ $(systemctl show --property=WatchdogUSec --value spiked.service) != 0 ]]
override <<END
[Service]
WatchdogSec=12s
END
configure studio <<END
[Watch studio]
Unit=test-studio.service
Threshold=400ms
END
start_obedient studio
systemctl start spiked.service
eventually sees_markers studio
stuck=$(main_pid spiked.service)

last_ping() {
    systemctl show --property=WatchdogTimestampMonotonic --value spiked.service
}
has_pinged_since() {
    (($(last_ping) > $1))
}
eventually has_pinged_since "$(last_ping)"

kill -STOP "$stuck"
eventually test ! -e "/proc/$stuck"
eventually systemctl is-active --quiet spiked.service
[[ $(journalctl --unit=spiked.service) == *"Watchdog timeout"* ]]
[[ $(systemctl show --property=NRestarts --value spiked.service) == 1 ]]

eventually sees_markers studio
order studio sleep 800 1 afterwards
verdict_of afterwards | expect '.cause == "sleep"'
