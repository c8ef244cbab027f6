spiked(8)

# NAME

spiked - flight recorder for latency

# SYNOPSIS

*spiked* [_OPTIONS_]

# DESCRIPTION

*spiked* keeps the recent history of the threads it watches in a ring of fixed
size. When a frame, a call or a turn of an event loop is slow, it stores the
window around it as a snapshot and has *spikectl finalize* say why.

It stays in the foreground and does not need systemd. Under systemd it takes its
socket from *spiked.socket*, reports readiness once the configured watches have
started, feeds the watchdog and writes one journal entry for each spike. With no
watch it attaches nothing to the kernel.

Watches come from *spiked.conf*(5), and from *spikectl watch*. The latter last
until the daemon stops.

# OPTIONS

An option overrides the key of the same name in the configuration.

*--config* _FILE_
	Read _FILE_, then the files in _FILE_.d. The default is
	/etc/spiked/spiked.conf, which may be missing.

*--socket* _PATH_
	Listen on _PATH_. Such a daemon is private: it reads no configuration
	unless *--config* is given too.

*--store* _DIR_
	Keep snapshots in _DIR_, which is created if it is missing. Several daemons
	may share a store.

*--capture* auto|bpf|perf|proc
	Where the evidence comes from. *auto* takes the best source that works.

*--quiet*
	Log only errors.

*--check-config*
	Read the configuration, list its watches and exit. An error names the file,
	the line and the nearest valid key.

*--version*, *--help*
	Print that and exit.

# SIGNALS

*SIGHUP*
	Reload the configuration, as *spikectl reload* does.

*SIGTERM*, *SIGINT*
	Store and finalize the spikes already seen, for at most three seconds, and
	exit. The next daemon finalizes the rest. A second signal ends the wait.

# EXIT STATUS

0 after a signal or a valid configuration, 2 for a wrong command line, and 1 for
any other failure.

# FILES

/etc/spiked/spiked.conf, /etc/spiked/spiked.conf.d/\*.conf
	The configuration.

/run/spiked/control
	The control socket, open to root and the group *spiked*.

/var/lib/spiked
	The store, readable by the same.

# EXAMPLE

A daemon of one's own, without root:

```
spiked --socket ~/spiked.socket --store ~/spikes &
spikectl watch game --socket ~/spiked.socket --comm game --threshold 50ms
```

# SEE ALSO

*spiked.conf*(5), *spikectl*(1)
