spiked.conf(5)

# NAME

spiked.conf - configuration of the latency flight recorder

# SYNOPSIS

/etc/spiked/spiked.conf++
/etc/spiked/spiked.conf.d/\*.conf

# DESCRIPTION

*spiked*(8) reads the main file, then the drop-in files in order of name. Each
is UTF-8 text with headings and _Key_=_Value_ lines. Letter case does not matter
in keys. A comment starts with # or ; at the start of a line or after a space.

A key that is given again replaces the earlier value, except that a repeatable
key of a watch adds to it. A later file may repeat a heading to change that
section.

Durations have a unit: us, ms, s, min, h, d or w. Sizes may end in K, M, G or T,
which count in 1024s. Switches are *yes* or *no*. A file has at most 1 MiB, and
there are at most 64 watches.

A reload does not touch a watch whose keys are unchanged. If any file has an
error, the old configuration stays in force, and *spikectl status* says so.

# THE [DAEMON] SECTION

*Socket=*_PATH_
	The control socket (/run/spiked/control), unless systemd passes one. A
	change needs a restart.

*Store=*_DIR_
	Where snapshots are kept (/var/lib/spiked). A change needs a restart. Under
	systemd, another folder needs *ReadWritePaths=* in the unit.

*Capture=*auto|bpf|perf|proc
	Where the evidence comes from (auto). A change takes effect when capture
	next starts, which is at the first watch.

*MemoryMax=*_SIZE_
	The memory of the whole daemon, kernel buffers included (64M; at least
	24M). A change takes effect like one of *Capture=*.

*CPUBudget=*_PERCENT_|off
	The share of one core that the daemon and its probes may use (10%). Past it
	detail is lowered, and the log and the status say so.

*SnapshotBurst=*_COUNT_, *SnapshotInterval=*_DURATION_
	A watch may store that many spikes at once (20), and earns one more in each
	interval (5s). Further spikes are counted as suppressed.

*StoreMaxSize=*_SIZE_|off, *StoreMaxCount=*_COUNT_|off
	The most that the store keeps (1G, 10000). The size includes the unwind
	tables and the symbol cache. The oldest repeats of a signature are removed
	first, then snapshots that are not finalized, and last the worst example of
	each signature.

*StoreMaxAge=*_DURATION_|off
	Any snapshot older than this is removed (30d). A step of the wall clock
	while the daemon runs ages no snapshot.

*FinalizeTimeout=*_DURATION_, *FinalizeMemoryMax=*_SIZE_|off
	The limits of one finalization (2min, 2G). A snapshot that exceeds them
	stays in the store, unfinalized.

*Metrics=*off|on|[_ADDRESS_:]_PORT_
	Serve Prometheus metrics at /metrics (off). *on* is 127.0.0.1:9473, and a
	port alone is on loopback too. The address is numeric, IPv6 in brackets.

*OnSpike=*_PROGRAM_ [_ARGUMENT_...]
	Run this for each spike, with the verdict as one line of JSON on standard
	input. Arguments may be quoted, but there is no shell and nothing is
	expanded. The environment has *SPIKED_ID* and *SPIKED_STORE*. The program
	has no capabilities and a low priority. Runs take turns; when 32 wait,
	further ones are skipped and logged.

*OnSpikeTimeout=*_DURATION_
	When that program and its children are killed (30s).

# [WATCH NAME] SECTIONS

_NAME_ has 1 to 64 letters, digits and .\_-@. The keys are the watch options of
*spikectl*(1), without their hyphens: *--hang-after 5s* is *HangAfter=5s*, and
*--start-paused* is *StartPaused=yes*. A watch needs at least one of *Exe=*,
*Comm=*, *Unit=*, *Cgroup=* and *Pid=*.

# EXAMPLE

/etc/spiked/spiked.conf.d/cache.conf:

```
[Watch cache]
Unit=redis-server.service
Trigger=loop
Threshold=20ms
```

Presets for Redis, PostgreSQL, nginx and Node.js are in
/usr/share/spiked/presets.

# SEE ALSO

*spiked*(8), *spikectl*(1)
