spikectl(1)

# NAME

spikectl - catch latency spikes and say why they happened

# SYNOPSIS

*spikectl* [*--host* _HOST_] _VERB_ [_OPTIONS_] [_OPERANDS_]

# DESCRIPTION

*spikectl* watches one program by itself, controls the daemon *spiked*(8), and
reads the snapshots of either. Options may stand before or after the operands.

An _ID_ is a snapshot's id, a start or end of it that no other has, *last*, or
the path of a pack.

# COMMON OPTIONS

*--socket* _PATH_
	The daemon's control socket (/run/spiked/control).

*--store* _DIR_
	Where the snapshots are. Without it, *run* stores in
	$XDG_STATE_HOME/spiked, and the reading verbs see that folder and
	/var/lib/spiked as one.

*--json*
	Print JSON.

*-o*, *--output* _FILE_
	Write to _FILE_.

*-H*, *--host* [_USER_@]_HOST_[:_PORT_]
	Run the verb on another machine, through ssh.

*--help*, *--version*
	Print that and exit. After a verb, *--help* lists the options it takes.

# VERBS

## run (-- COMMAND... | --pid PID)

Start a private daemon, watch _COMMAND_ and its children or a running process,
print each verdict as it comes, and exit with the command's status. Takes the
watch options. With a socket given, other verbs reach its watch as *run*.

## watch NAME

Have the daemon start a watch, which lasts until the daemon stops. Takes the
watch options.

## unwatch NAME

Stop a watch. Spikes that it has seen are still stored.

## pause NAME

Collect nothing for a watch until it is resumed.

## resume NAME

Continue a paused watch.

## dump NAME

Store a snapshot of every thread of a watch now, and print its id.

## status

Show what each watch sees, what the daemon costs, and what is wrong.

## top

Show the status live.

*--interval* _DURATION_
	The time between updates (1s).

*--count* _N_
	Print _N_ updates, then exit.

## reload

Have the daemon read its configuration again. Fails, and changes nothing, if
that has an error.

## list

List the stored spikes.

*--since* _TIME_, *--until* _TIME_
	Only that period. A time is a date such as "2026-03-01 03:00", a word such
	as *yesterday*, or an age such as 2h.

*--watch* _NAME_, *--cause* _CAUSE_
	Only these. Repeatable.

*--group*
	Fold the repeats of one problem into a count, the worst, the first and the
	last.

*--no-pager*
	Do not use a pager.

## show [ID]

Say why a spike happened.

*--group-by* thread|module|function
	Add up the time within the spike by that.

*--thread* _GLOB_, *--module* _GLOB_
	Add up only these threads, or only stacks that pass through these modules.

*--source-dir* _DIR_|_OLD_=_NEW_
	Where the sources are now, so that the guilty line can be printed.

*--full*
	Print every frame and row, and kernel stacks.

*--no-pager*
	Do not use a pager.

## report [ID]

Write one self-contained HTML file about a spike, or about the whole store. It
is named _ID_.html or spikes.html, unless there is an output file.

## export ID

Write a spike for another viewer, to standard output unless there is an output
file.

*--format* trace|pprof|folded
	Trace Event JSON, gzipped pprof, or folded stacks.

*--thread* _GLOB_
	Export the threads with this name or id. Repeatable.

## finalize (ID | --all)

Unwind and name the stacks of a snapshot, or name them again.

*--all*
	Every snapshot that is not finalized; with a search folder, every snapshot.

*--search-dir* _DIR_
	Look for debug files below _DIR_. Repeatable.

*--module-timeout* _DURATION_
	Give up on a module that takes longer to read (20s).

*--timings*
	Say where the time went.

## pack ID

Write one file that another machine can finalize and show without the original
binaries. It is _ID_.spike unless an output is named; *-* is standard output.

*--raw*
	Leave finalizing to the other machine. The pack then holds stack memory.

## doctor

Check the kernel, the privileges, the collector, the capture source and the
daemon, and give a remedy for each finding. Fails if spikes cannot be caught.
An output file gets a bundle for a bug report.

*--pid* _PID_
	Check this process's markers, unwind data and symbols too.

# WATCH OPTIONS

These are also the keys of a watch in *spiked.conf*(5). Those that take a
_GLOB_, a _UNIT_, a _PATH_, a _TRIGGER_ or a _DIR_ are repeatable.

*--pid* _PID_, *--exe* _GLOB_, *--comm* _GLOB_, *--unit* _UNIT_, *--cgroup* _PATH_
	Which processes, now and in future: by id, executable, name, systemd unit,
	or cgroup and those below it.

*--no-follow-children*
	Leave the processes that they fork alone.

*--trigger* _TRIGGER_
	What to time: *frame* (the default), *task*[:_GLOB_],
	*function:*_SYMBOL_[@_MODULE_], *usdt:*_BEGIN_,_END_, *loop*, *blocked*,
	*starved* or *busy*.

*--threshold* _DURATION_|auto
	What counts as a spike; at least 2ms. *auto*, the default, learns the usual
	duration of each name.

*--before* _DURATION_, *--after* _DURATION_
	The history to keep around a spike (1s and 100ms).

*--hang-after* _DURATION_
	When to report a frame that has not ended (2s). If it ends later, the same
	spike gets its final duration.

*--thread* _GLOB_
	Only these threads trigger and are sampled. While one of them is late, the
	others are recorded too, so that a culprit among them can be named.

*--module* _GLOB_, *--exclude-module* _GLOB_
	Keep only, or leave out, the stacks that pass through a module.

*--cpu-mask* _LIST_
	Sample only on these CPUs, as in 0-3,8.

*--start-paused*
	Collect nothing until the watch or the program resumes.

*--duration* _DURATION_
	Stop watching after this long.

*--frequency* _HZ_
	CPU samples a second, 10 to 10000. By default the threshold decides.

*--stacks* dwarf|fp|none
	Copy stacks and unwind them afterwards (the default), walk frame pointers,
	or take no stacks.

*--stack-bytes* _SIZE_
	How much of a stack to copy (64K; at most 512K).

*--no-stitching*
	Do not continue a oneTBB or OpenMP worker's stack into the code that
	started the work.

*--finalize* now|deferred
	Whether to unwind and name stacks at once (the default).

*--search-dir* _DIR_
	Look for debug files below _DIR_ too.

*--capture* auto|bpf|perf|proc
	Where the evidence comes from. *auto* takes the best source that works.

# ENVIRONMENT

*NO_COLOR*
	Turns colour off.

*SPIKED_PAGER*, *PAGER*
	The pager, in that order; otherwise less.

*DEBUGINFOD_URLS*
	Servers to ask for debug files. None is asked without it.

# EXIT STATUS

0 on success, 2 for a wrong command line, and 1 for any other failure. *run*
exits with the status of its command.

# EXAMPLES

```
spikectl run --threshold 100ms -- ./host
spikectl watch cache --comm redis-server --trigger loop
spikectl list --group --since yesterday
spikectl show last
```

# SEE ALSO

*spiked*(8), *spiked.conf*(5)
