"""The contestants. Each starts a program and records it, for the length of a `with` block."""

import contextlib
import os
import re
import signal
import tempfile
from pathlib import Path

from harness import footprint, wait_until
from harness.processes import Processes
from harness.product import Daemon

# spiked's own default.
FREQUENCY_HZ = 199
PERF_BUFFER_MIB = 64
PERF_EVENTS = [f"cpu-clock/freq={FREQUENCY_HZ}/", "sched:sched_switch", "sched:sched_waking"]
# perf needs tracefs, and would leave it mounted on the host.
MOUNT = 'mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing; exec "$@"'
WITH_TRACEFS = ["unshare", "--mount", "--propagation", "private", "sh", "-ec", MOUNT, "sh"]


def answer(process, word, ask):
    """Calls `ask`, and returns the number after the next `word` in the process's output."""
    count = process.stdout.count(word) + 1
    ask()
    process.wait_for_output(word, count)
    return int(re.findall(rf"{word} (-?\d+)", process.stdout)[-1])


class OneSession(Processes):
    """The scheduler shares the CPU out between sessions first, whatever their processes' policy."""

    def start(self, command, **settings):
        return super().start(command, start_new_session=False, process_group=0, **settings)


class NoTool(contextlib.ExitStack):
    name = "no tool"

    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="spiked-bench-")))
        self.processes = OneSession(self.folder)
        self.callback(self.processes.end_all)
        self.own_pids = []

    def start(self, command, ready, options=(), wrapper=()):
        """Returns once the program has printed `ready`. `options` are those of a watch."""
        announced = ["sh", "-c", 'echo "pid $$"; exec "$@"', "sh", *command]
        self.program = self.processes.start([*wrapper, *announced])
        self.program.wait_for_output(ready)
        self.pid = int(re.search(r"^pid (\d+)", self.program.stdout, re.MULTILINE)[1])

    def own_cpu_ns(self):
        return sum(map(footprint.cpu_ns, self.own_pids))

    def own_bytes(self):
        return sum(footprint.resident_bytes(p) + footprint.kernel_bytes(p) for p in self.own_pids)


class Spiked(NoTool):
    name = "spiked"

    def start_daemon(self):
        self.daemon = Daemon(self.processes, self.folder / "control", self.folder / "store", "bpf")
        self.own_pids = [self.daemon.pid]

    def start(self, command, ready, options=()):
        super().start(command, ready)
        self.start_daemon()
        self.daemon.watch("bench", "--pid", self.pid, "--frequency", FREQUENCY_HZ, *options)
        self.push(self.check_recorded)

    def wait_for_spans(self):
        wait_until(lambda: self.daemon.watch_status("bench")["series"], "the first frame")

    def check_recorded(self, failure, *_):
        """A recorder that was blind, or had lowered its detail, would look cheap."""
        if not failure and self.program.returncode is None:
            self.wait_for_spans()
            status = self.daemon.status()
            if status["detail"] != "full" or status["lost_records"]:
                print(f"  note: {status['detail']} detail, {status['lost_records']} lost records")


class Perf(NoTool):
    name = "perf"

    def start(self, command, ready, options=()):
        self.data = self.folder / "perf.data"
        record = ["perf", "record", "--overwrite", "--call-graph", "dwarf", "--output", self.data]
        record += ["--no-buildid", "--no-buildid-cache", "--no-bpf-event", "--quiet"]
        record += ["--mmap-pages", f"{max(1, PERF_BUFFER_MIB // os.cpu_count())}M"]
        record += ["--event", ",".join(PERF_EVENTS)]
        super().start(command, ready, wrapper=[*WITH_TRACEFS, *record, "--"])
        self.own_pids = [self.program.pid]

    def history_seconds(self):
        """Ends the recording. The time from the oldest to the newest sample of the main thread."""
        self.program.stop(signal.SIGINT)
        script = [
            "perf",
            "script",
            "--input",
            self.data,
            "--fields",
            "tid,time",
            "--hide-call-graph",
        ]
        lines = self.processes.run([*WITH_TRACEFS, *script]).stdout
        times = [float(found) for found in re.findall(rf"\b{self.pid} +([\d.]+):", lines)]
        return max(times) - min(times)


TOOLS = [NoTool, Spiked, Perf]
