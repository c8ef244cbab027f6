# shellcheck shell=bash
# workloads: obedient.c
# kill -9 in the middle of a write loses no published snapshot and leaves the target unharmed.

configure studio <<END
[Watch studio]
Unit=test-studio.service
Threshold=400ms
END
start_obedient studio
target=$(main_pid test-studio)
systemctl start spiked.service
eventually sees_markers studio
order studio sleep 800 1 published
published=$(verdict_of published)

unfinished() {
    compgen -G '/var/lib/spiked/.[!.]*/window'
}

# On a disk this slow the next write lasts long enough to be caught at it.
daemon=$(main_pid spiked.service)
disk=$(</sys/block/nvme0n1/dev)
echo +io | tee /sys/fs/cgroup{,/system.slice}/cgroup.subtree_control >/dev/null
limit=/sys/fs/cgroup/system.slice/spiked.service/io.max
echo "$disk wbps=512" >"$limit"
order studio sleep 800 1 interrupted
eventually unfinished
kill -KILL "$daemon"
unfinished
echo "$disk wbps=max" >"$limit" || true
eventually test ! -e "/proc/$daemon"

[[ $(main_pid test-studio) == "$target" ]]
order studio spin 1 20

eventually sees_markers studio
order studio sleep 800 1 afterwards
verdict_of afterwards | expect '.cause == "sleep"'
[[ $(verdict_of published) == "$published" ]]
for id in $(spikectl list --json | jq -r '.[].id'); do
    spikectl show "$id" >/dev/null
done
