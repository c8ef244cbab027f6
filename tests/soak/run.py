"""Runs one daemon beside host.c for a long time; see docs/performance.md."""

import argparse
import collections
import json
import re
import shutil
import sys
import time
from pathlib import Path

from harness import BUILD, build_workload, durations, footprint, wait_until
from harness.processes import Processes
from harness.product import Daemon

from . import judge

SOURCES = Path(__file__).parent
FOLDER = BUILD / "soak"
# Unloaded plugins are held open for a minute, so until then the descriptors are meant to grow.
WARM_UP_SECONDS = 75
SECONDS_MIN = 120
RELOAD_SECONDS = 5

# The small ring and store fill early, so that eviction and retention run too. The hook keeps the
# verdicts that retention removes.
CONFIG = """
[Daemon]
MemoryMax=32M
StoreMaxCount=50
SnapshotBurst=100
SnapshotInterval=500ms
OnSpike=/bin/dd "of={folder}/verdicts" oflag=append conv=notrunc status=none

[Watch soak]
Pid={host}
Threshold=150ms
"""
# In turn: a second watch comes, changes, meets a file with a mistake, and goes.
ADDITIONS = [
    "",
    "[Watch other]\nPid={other}\nThreshold=1s\n",
    "[Watch other]\nPid={other}\nTrigger=busy\nThreshold=2s\n",
    "[Watch other]\nPid={other}\nTreshold=3s\n",
]


class Soak:
    def __init__(self, processes, seconds):
        plugins = [
            build_workload(SOURCES / "plugin.c", shared=True, flags=[f"-DSTALL={name}"])
            for name in ("stall_in_even_plugin", "stall_in_odd_plugin")
        ]
        program = build_workload(SOURCES / "host.c", markers="spiked")
        self.host = processes.start([program, seconds, *plugins, FOLDER / "libplugin.so"])
        self.other = processes.start(["cat"])
        self.host.wait_for_output("ready")
        self.reloads = 0
        self.samples = []
        places = FOLDER / "control", FOLDER / "store"
        self.daemon = Daemon(processes, *places, "bpf", config=self.write_config(""))
        wait_until(lambda: self.daemon.watch_status("soak")["marker_processes"], "the markers")

    def write_config(self, addition):
        path = FOLDER / "spiked.conf"
        text = CONFIG + addition
        path.write_text(text.format(folder=FOLDER, host=self.host.pid, other=self.other.pid))
        return path

    def reload(self):
        self.reloads += 1
        addition = ADDITIONS[self.reloads % len(ADDITIONS)]
        self.write_config(addition)
        (self.daemon.error if "Treshold" in addition else self.daemon.ctl)("reload")

    def sample(self):
        memory = self.daemon.status()["memory"]
        resident = footprint.resident_bytes(self.daemon.pid)
        kernel = footprint.kernel_bytes(self.daemon.pid)
        sample = {
            "total": resident + kernel,
            "limit": memory["limit_bytes"],
            # The ring is meant to fill.
            "resident": resident - memory["ring_used_bytes"],
            "heap": memory["heap_bytes"],
            "kernel": kernel,
            "descriptors": len(footprint.descriptors(self.daemon.pid)),
        }
        self.samples.append(sample)
        with open(FOLDER / "samples", "a") as log:
            print(json.dumps(sample), file=log)

    def run(self):
        """The number of frames that the host ran."""
        self.host.send()
        warm = time.monotonic() + WARM_UP_SECONDS
        while not (ended := re.search(r"^frames (\d+)$", self.host.stdout, re.MULTILINE)):
            assert self.host.returncode is None, f"the host ended: {self.host.stderr}"
            time.sleep(RELOAD_SECONDS)
            self.reload()
            if time.monotonic() > warm:
                self.sample()
        return int(ended[1])

    def verdicts(self):
        """The last for each spike, once the daemon is through with them."""
        path = FOLDER / "verdicts"
        path.touch()

        def read():
            lines = path.read_text().split("\n")[:-1]
            return list({verdict["id"]: verdict for verdict in map(json.loads, lines)}.values())

        spikes = self.daemon.watch_status("soak")["spikes"]
        deadline = time.monotonic() + 60
        while len(read()) < spikes and time.monotonic() < deadline:
            time.sleep(0.5)
        return read()

    def slow_frames(self):
        return [json.loads(line) for line in self.host.stdout.split("\n") if line.startswith("{")]


def conclude(soak, frames_run):
    """Prints the figures, and returns the complaints."""
    verdicts = soak.verdicts()
    frames = soak.slow_frames()
    status = soak.daemon.status()
    planted = collections.Counter(frame["planted"] for frame in frames if frame["planted"])
    causes = collections.Counter(verdict["cause"] for verdict in verdicts)
    peak = max(soak.samples, key=lambda sample: sample["total"])
    print(f"{frames_run} frames, {soak.reloads} configuration reloads")
    print(f"planted {planted.total()}: {dict(planted)}")
    print(f"reported {causes.total()}: {dict(causes)}")
    print(f"lost records: {status['lost_records']}")
    print(f"peak memory: {peak['total']} of {peak['limit']} bytes")
    for measure in judge.GROWTH_ALLOWED:
        print("{}: {} early, {} late".format(measure, *judge.early_and_late(soak.samples, measure)))
    return [
        *judge.planted_spikes(frames, verdicts),
        *judge.false_reports(frames, verdicts),
        *judge.counts(status, soak.daemon.watch_status("soak"), frames_run),
        *judge.growth(soak.samples),
        *["memory went past its limit"] * (peak["total"] > peak["limit"]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=durations.seconds, required=True)
    seconds = parser.parse_args().duration
    if seconds < SECONDS_MIN:
        parser.error(f"a soak needs at least {SECONDS_MIN} s to show whether anything grows")

    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    print(f"Soaking for {seconds} s; the logs, samples and store are in {FOLDER}", flush=True)
    processes = Processes(FOLDER)
    try:
        soak = Soak(processes, seconds)
        complaints = conclude(soak, soak.run())
        soak.daemon.stop()
    finally:
        processes.end_all()
    print("\n".join(f"FAILED: {complaint}" for complaint in complaints) or "The soak passed.")
    return bool(complaints)


if __name__ == "__main__":
    sys.exit(main())
