# shellcheck shell=bash
# workloads: obedient.c
# A reload leaves no gap in an unchanged watch, and a bad file leaves the old ones running.

configure kept <<END
[Watch kept]
Unit=test-kept.service
Threshold=400ms
HangAfter=10min
END
start_obedient kept
systemctl start spiked.service
eventually sees_markers kept
daemon=$(main_pid spiked.service)

# This frame is open across both reloads.
echo "hang 500 1 across" >/run/test-kept.in

configure added <<END
[Watch added]
Comm=no-such-program
END
systemctl reload spiked.service
eventually status_has '[.watches[].name] == ["added", "kept"]'

configure broken <<END
[Watch broken]
Treshold=50ms
END
message=$(refused spikectl reload 2>&1)
[[ ${message,,} == *broken.conf:2*threshold* ]]
status_has ".pid == $daemon and [.watches[].name] == [\"added\", \"kept\"]"
[[ $(spikectl status) == *"reload was refused"* ]]

order kept ""
verdict_of across | expect '.cause == "peer" or .cause == "sleep"'
verdict_of across | expect '.time.unknown_ns < .duration_ns / 10 and .lost_records == 0'
