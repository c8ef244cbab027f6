# shellcheck shell=bash
# Removing the package stops the daemon and takes its programs away.

trap 'dpkg --install /rig/spiked.deb' EXIT
systemctl start spiked.service
dpkg --purge spiked
refused systemctl is-active --quiet spiked.service
refused systemctl is-active --quiet spiked.socket
refused test -e /usr/bin/spikectl
