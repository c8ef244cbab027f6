# shellcheck shell=bash
# The first client starts the daemon, which is not root, and attaches nothing until asked.

systemctl is-active --quiet spiked.socket
refused systemctl is-active --quiet spiked.service

status_has '.capture == null and .watches == []'
eventually systemctl is-active --quiet spiked.service
daemon=$(main_pid spiked.service)
status_has ".pid == $daemon"
[[ $(ps -o user= -p "$daemon") == spiked ]]
refused grep -rqs '^prog_id' "/proc/$daemon/fdinfo"

# The socket outlives the daemon.
systemctl stop spiked.service
status_has ".pid != $daemon"
