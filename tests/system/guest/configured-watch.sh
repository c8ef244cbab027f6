# shellcheck shell=bash
# workloads: obedient.c
# A dropped-in watch catches a lock chain in another user's unit, on Debian's stock kernel.

[[ $(uname -r) == 6.1.* ]]
configure studio <<END
[Watch studio]
Unit=test-studio.service
Threshold=400ms
END
systemctl start spiked.service
status_has '.watches[0].state == "waiting"'

start_obedient studio
eventually sees_markers studio
status_has '.capture == "bpf" and .capture_limits == ""'
order studio lock 1200 1 contended
verdict=$(verdict_of contended)
expect ".watch == \"studio\" and .pid == $(main_pid test-studio)" <<<"$verdict"
expect '.cause == "lock" and .stack_complete' <<<"$verdict"
expect 'any(.stack[]; .function == "do_lock" and .line > 0)' <<<"$verdict"
expect 'any(.kernel_stack[]; tostring | contains("futex"))' <<<"$verdict"
expect '.chain[-1] | .thread == "holder" and .cause == "sleep"' <<<"$verdict"
expect 'any(.chain[-1].stack[]; .function == "hold_lock")' <<<"$verdict"

journal_has_one_entry() {
    journalctl --output=json "SPIKED_ID=$(jq -r .id <<<"$verdict")" | jq --slurp . |
        expect 'length == 1 and (.[0] | ._SYSTEMD_UNIT == "spiked.service" and
            .SPIKED_WATCH == "studio" and .SPIKED_CAUSE == "lock" and
            (.SPIKED_CULPRIT | contains("holder")) and (.MESSAGE | contains("lock")))'
}
eventually journal_has_one_entry

# Only root and the group may look.
as_nobody=(setpriv --reuid=nobody --regid=nogroup)
refused "${as_nobody[@]}" --clear-groups spikectl status
refused "${as_nobody[@]}" --clear-groups spikectl show last --store /var/lib/spiked
"${as_nobody[@]}" --groups=spiked spikectl status --json | expect '.watches[0].spikes > 0'
"${as_nobody[@]}" --groups=spiked spikectl show last --json | expect '.watch == "studio"'
