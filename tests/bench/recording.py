"""The rows that measure what spiked keeps, and how soon it answers."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from harness import SPIKECTL, footprint, wait_until

from .figures import MIB, print_figure, print_target, spread
from .overhead import SOURCES, start_host
from .tools import NoTool, Perf, Spiked, answer

HISTORY_SECONDS = 60
STORED_SNAPSHOTS = 10000


def stall(tool):
    """When the slow frame ended."""
    return answer(tool.program, "stalled", lambda: tool.program.send("stall"))


def bytes_below(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def history(settings):
    """History of the frame thread in 64 MiB"""
    with Spiked() as tool:
        start_host(tool)
        time.sleep(HISTORY_SECONDS + 10)
        seconds = tool.daemon.watch_status("bench")["history_ns"] / 1e9
        memory = tool.daemon.status()["memory"]
        print_figure("spiked, s", f"{seconds:.1f}")
        ring = [memory[key] / MIB for key in ("ring_used_bytes", "ring_bytes")]
        print_figure("  its ring, MiB", "{:.1f} of {:.1f}".format(*ring))
        print_figure("  its memory, MiB", f"{tool.own_bytes() / MIB:.1f}")
    with Perf() as tool:
        start_host(tool)
        time.sleep(settings.seconds)
        print_figure("perf, s", f"{tool.history_seconds():.2f}")
    print_target(f"at least {HISTORY_SECONDS} s", seconds >= HISTORY_SECONDS)


def verdict(settings):
    """From the end of a spike to its printed verdict, with --after 0"""
    delays = []
    with NoTool() as tool:
        start_host(tool)
        watch = ["--pid", tool.pid, "--threshold", "100ms", "--after", "0", "--capture", "bpf"]
        command = [SPIKECTL, "run", "--json", "--store", tool.folder / "store", *watch]
        run = tool.processes.start(command, stdout=subprocess.PIPE)
        run.wait_for_output("spikectl: watching")
        printed = open(run.popen.stdout.fileno(), closefd=False)
        for _ in range(1 + min(2 * settings.rounds, 15)):
            time.sleep(1)
            ended_ns = stall(tool)
            next(line for line in printed if json.loads(line)["cause"] == "sleep")
            delays.append((time.monotonic_ns() - ended_ns) / 1e6)
    print_figure("the first, with an empty symbol cache, ms", f"{delays[0]:.0f}")
    print_figure("later ones, ms", spread(delays[1:], 0))
    print_target("under 200 ms", max(delays[0], median(delays[1:])) < 200)


def record_stalls(tool, count, *options):
    """The folders of that many snapshots of the host, with the default window."""
    start_host(tool, options=["--threshold", "100ms", *options])
    for _ in range(count):
        time.sleep(1.5)
        stall(tool)
    store = tool.daemon.store
    wait_until(lambda: len(list(store.glob("[0-9]*/modules.txt"))) >= count, "the snapshots")
    wait_until(lambda: tool.daemon.status()["snapshots"]["pending"] == 0, "finalization")
    return sorted(store.glob("[0-9]*"))


def snapshot(settings):
    """The size of a snapshot of the 4,000-thread host"""
    sizes = []
    for title, mode in ("finalized", "now"), ("deferred, with its stack bytes", "deferred"):
        with Spiked() as tool:
            folders = record_stalls(tool, min(settings.rounds, 3), "--finalize", mode)
            kilobytes = [bytes_below(folder) / 1000 for folder in folders]
            print_figure(f"{title}, KB", spread(kilobytes, 0))
            shared = bytes_below(tool.daemon.store / "modules") / 1000
            sizes += kilobytes
    print_figure("tables that a store's snapshots share, KB", f"{shared:.0f}")
    print_target("under 200 KB", max(sizes) < 200)


def multiply(original, count):
    """Copies under other ids, each with a summary of its own."""
    summary = json.loads((original / "summary.json").read_text())
    for number in range(count):
        copy = original.with_name(f"{original.name[:-8]}{number:08x}")
        copy.mkdir()
        for part in original.iterdir():
            if part.name != "summary.json":
                os.link(part, copy / part.name)
        changes = {"id": copy.name, "signature": f"{number % 50:012x}"}
        (copy / "summary.json").write_text(json.dumps(summary | changes))


def store(settings):
    """A store of 10,000 snapshots"""
    with Spiked() as tool:
        original, *others = record_stalls(tool, 1)
        tool.daemon.stop()
        tool.program.stop()
        multiply(original, STORED_SNAPSHOTS - 1 - len(others))
        command = [SPIKECTL, "list", "--store", tool.daemon.store]
        assert len(json.loads(subprocess.check_output([*command, "--json"]))) == STORED_SNAPSHOTS

        medians = []
        for options in [], ["--group"], ["--json"]:
            times = []
            for _ in range(settings.rounds):
                begin = time.perf_counter()
                subprocess.run([*command, *options], stdout=subprocess.DEVNULL, check=True)
                times.append((time.perf_counter() - begin) * 1000)
            print_figure(f"{' '.join(['list', *options])}, ms", spread(times, 0))
            medians.append(median(times))

        tool.start_daemon()
        wait_until(lambda: tool.daemon.status()["snapshots"]["stored"], "the daemon's count")
        print_figure("memory of a daemon on it, MiB", f"{tool.own_bytes() / MIB:.1f}")
    print_target("list in under 200 ms", medians[0] < 200)


def switches(pid):
    texts = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
    return sum(int(count) for count in re.findall(r"ctxt_switches:\s*(\d+)", "".join(texts)))


def stays_still(title, pid, seconds):
    time.sleep(2)
    before = switches(pid), footprint.cpu_ns(pid)
    time.sleep(seconds)
    wake_ups, used_ns = switches(pid) - before[0], footprint.cpu_ns(pid) - before[1]
    links = [fields["link"] for fields in footprint.descriptors(pid)]
    attached = sum(bool(re.match(r"anon_inode:.*(bpf|perf_event)", link)) for link in links)
    text = f"{wake_ups} wake-ups and {used_ns} ns of CPU in {seconds} s"
    print_figure(title, f"{text}; {attached} BPF or perf descriptors")
    return wake_ups == attached == 0


def idle(settings):
    """A daemon with no watch, and no watchdog"""
    with Spiked() as tool:
        tool.start_daemon()
        fresh = stays_still("just started", tool.daemon.pid, settings.seconds)
        tool.daemon.watch("bench", "--pid", tool.processes.start(["cat"]).pid)
        tool.daemon.ctl("unwatch", "bench")
        used = stays_still("after its last watch", tool.daemon.pid, settings.seconds)
    print_target("no wake-ups, nothing attached", fresh and used)


def finalize(settings):
    """Finalization of a one-second window, beside perf report and addr2line"""
    rounds = str(min(settings.rounds, 3))
    subprocess.run([sys.executable, "-B", SOURCES / "finalize.py", "--rounds", rounds], check=True)
