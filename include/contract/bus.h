/* How spikectl talks to spiked: D-Bus, peer to peer, on a unix socket.
 *
 *   Watch(s name, a(ss) options)  Keys and values as in options.h. Returns once capture runs.
 *   Unwatch(s name)               Spikes already seen are still stored.
 *   Pause(s name), Resume(s name)
 *   Dump(s name) -> s id          Returns once the snapshot is stored.
 *   Status() -> s json            See docs/reference.md.
 *   Reload()
 *   Flush()                       Returns once every spike seen so far is stored and finalized.
 *   Subscribe()                   Turns on the signals for this connection.
 *
 *   signal Spike(s id, s json)    The verdict as `show --json` prints it, or "" if the snapshot
 *                                 was stored but not finalized. A hang is sent again when it ends.
 *   signal Notice(s text)         Something the user should know, such as a probe turned off.
 *
 * An error's message is written for the user. */
#pragma once

#define BUS_OBJECT "/org/spiked/Daemon1"
#define BUS_INTERFACE "org.spiked.Daemon1"
#define BUS_ERROR_FAILED "org.spiked.Error.Failed"

#define DEFAULT_SOCKET "/run/spiked/control"
#define DEFAULT_STORE "/var/lib/spiked"
#define ACCESS_GROUP "spiked"
