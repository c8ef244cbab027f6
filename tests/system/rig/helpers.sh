# shellcheck shell=bash
# What every guest test starts with. Any command that fails ends the test.
unset BASH_ENV
set -Eeuo pipefail
trap 'echo "FAILED at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR

# eventually COMMAND...: waits until it succeeds.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || break
        sleep 0.7
    done
    ((SECONDS < deadline)) || "$@"
}

# refused COMMAND...: it must fail.
refused() {
    ! "$@"
}

# expect CONDITION: jq's condition must hold for the JSON on standard input.
expect() {
    local json
    json=$(cat)
    [[ -n $json ]] && jq --exit-status "$1" <<<"$json" >/dev/null && return
    echo "$1 does not hold for $json" >&2
    return 1
}

status_has() {
    spikectl status --json | expect "$1"
}

# configure NAME: standard input becomes a drop-in file.
configure() {
    cat >"/etc/spiked/spiked.conf.d/$1.conf"
}

# override: standard input is added to spiked.service.
override() {
    mkdir -p /run/systemd/system/spiked.service.d
    cat >/run/systemd/system/spiked.service.d/test.conf
    systemctl daemon-reload
}

# start_workload NAME COMMAND: runs it as nobody in the unit test-NAME.service, with `order` as its
# input.
start_workload() {
    local unit=test-$1
    mkfifo --mode=666 "/run/$unit.in"
    systemd-run --quiet --unit="$unit" --uid=nobody --property=PrivateTmp=yes \
        --property="StandardOutput=append:/run/$unit.out" sh -c "exec $2 <>/run/$unit.in"
    eventually grep -q ready "/run/$unit.out"
}

start_obedient() {
    start_workload "$1" obedient
    order "$1" spin 1
}

has_done() {
    (($(grep -c '^done$' "/run/test-$1.out") > $2))
}

# order NAME WORD...: sends it a line, and waits until those frames have run.
order() {
    local before
    before=$(grep -c '^done$' "/run/test-$1.out" || true)
    echo "${*:2}" >"/run/test-$1.in"
    eventually has_done "$1" "$before"
}

main_pid() {
    systemctl show --property=MainPID --value "$1"
}

sees_markers() {
    status_has "any(.watches[]; .name == \"$1\" and .marker_processes > 0)"
}

# summary_of FRAME: the path of the summary of a finalized spike of that name.
summary_of() {
    grep -lE "\"name\": ?\"$1\"" /var/lib/spiked/[0-9]*/summary.json
}

# verdict_of FRAME: waits for the spike of that name, and prints `show --json`.
verdict_of() {
    eventually summary_of "$1"
    spikectl show --json "$(basename "$(dirname "$(summary_of "$1")")")"
}
