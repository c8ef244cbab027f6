"""The rows that measure what a tool takes from the machine."""

import itertools
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from statistics import median

from harness import BUILD, COLLECTOR, build_workload, footprint, need_tool

from .figures import MIB, added, interleave, percent_changed, ratio
from .figures import print_beside, print_figure, print_slices, print_target, spread
from .tools import TOOLS, NoTool, Perf, Spiked, answer

SOURCES = Path(__file__).parent
CPUS = sorted(os.sched_getaffinity(0))
SETTLE_SECONDS = 1
SLICE_SECONDS = 0.025
MEMORY_LIMIT_MIB = 64


def start_host(tool, threads=4000, rate=25, options=("--threshold", "100ms")):
    host = build_workload(SOURCES / "host.c", markers="spiked")
    tool.start([host, threads, rate], "ready", options)
    time.sleep(SETTLE_SECONDS)


def on_cpu(cpu, *command):
    return ["taskset", "--cpu-list", cpu, *command]


def start_fillers(tool):
    """A function that gives the kernel's time in place of the idle tasks so far; see filler.c."""
    program = build_workload(SOURCES / "filler.c")
    fillers = [tool.processes.start(on_cpu(cpu, program)) for cpu in CPUS]
    for filler in fillers:
        filler.wait_for_output("ready")
    return lambda: sum(answer(f, "taken", lambda f=f: f.signal(signal.SIGUSR1)) for f in fillers)


def points(seconds, **clocks):
    """How fast each clock runs, in hundredths of a core."""

    def read():
        return {name: (time.monotonic_ns(), clock()) for name, clock in clocks.items()}

    before = read()
    time.sleep(seconds)
    return {
        name: 100 * (used - before[name][1]) / (now - before[name][0])
        for name, (now, used) in read().items()
    }


def host_cost(tool, seconds, **shape):
    start_host(tool, **shape)
    clocks = {"host": lambda: footprint.cpu_ns(tool.pid), "own": tool.own_cpu_ns}
    answer(tool.program, "median", tool.program.send)
    plain = points(seconds, **clocks)
    frame_ns = answer(tool.program, "median", tool.program.send)
    filled = points(seconds, **clocks, idle=start_fillers(tool))
    return {
        "whole": sum(filled.values()),
        "processes": sum(plain.values()),
        "own": plain["own"],
        "frame": frame_ns / 1e6,
        "memory": tool.own_bytes() / MIB,
    }


def cpu(settings):
    """CPU and frame time of a host with 4,000 threads and 25 frames a second"""
    figures = interleave(lambda tool: host_cost(tool, settings.seconds), settings.rounds)
    shares = {}
    for name, title in ("processes", "CPU of the processes alone"), ("whole", "CPU in all"):
        print_beside(f"{title}, % of a core", figures[name], change=added, unit="points")
        shares[name] = ratio(*(median(added(figures[name], tool)) for tool in (Spiked, Perf)))
        print_figure("  what spiked adds, over what perf adds", f"{shares[name]:.2f}")
    print_figure("CPU of the daemon itself, % of a core", spread(figures["own"][Spiked]))
    print_figure("memory of spiked, MiB", spread(figures["memory"][Spiked], 1))
    print_beside("median frame, ms", figures["frame"], 3)
    print_target("at most 1/4 of the CPU that perf adds", shares["whole"] <= 0.25)
    print_target("frame time within 1%", median(percent_changed(figures["frame"], Spiked)) <= 1)


def scale(settings):
    """Five times the threads, and ten times the frame rate"""
    base = None
    for threads, rate, factor in (4000, 25, 1), (20000, 25, 5), (4000, 250, 10):

        def measure(tool):
            start_host(tool, threads, rate)
            used = points(settings.seconds, counted=lambda: tool.daemon.status()["cpu_ns"])
            return {**used, "memory": tool.own_bytes() / MIB}

        figures = interleave(measure, (settings.rounds + 1) // 2, [Spiked])
        costs, memory = figures["counted"][Spiked], figures["memory"][Spiked]
        print(f"  {threads} threads, {rate} frames a second")
        print_figure("  CPU of daemon and hooks, % of a core", spread(costs))
        print_figure("  memory, MiB", spread(memory, 1))
        base = base or median(costs)
        if factor > 1:
            times = ratio(median(costs), base)
            print_target(f"at most {factor} times the cost; it is {times:.1f}", times <= factor)
            print_target("memory within 64 MiB", max(memory) <= MEMORY_LIMIT_MIB)


def reply_times(pid, seconds):
    """The time from one reply to the next, in each slice. Redis writes each in one call."""

    def read():
        time.sleep(SLICE_SECONDS)
        writes = re.search(r"syscw: (\d+)", Path(f"/proc/{pid}/io").read_text())[1]
        return time.monotonic_ns(), int(writes)

    readings = [read() for _ in range(int(seconds / SLICE_SECONDS))]
    return [ratio(b[0] - a[0], b[1] - a[1]) for a, b in itertools.pairwise(readings)]


def redis_cost(tool, clients, client_cpu, seconds):
    socket = tool.folder / "redis"
    server = [need_tool("redis-server"), "--port", 0, "--unixsocket", socket, "--save", ""]
    options = ["--trigger", "loop", "--threshold", "100ms"]
    tool.start(on_cpu(CPUS[0], *server, "--dir", tool.folder), "eady to accept", options)
    client = ["redis-benchmark", "-s", socket, "-c", clients, "-t", "get", "-n", 10**9, "--csv"]
    tool.processes.start(on_cpu(client_cpu, *client))
    time.sleep(SETTLE_SECONDS / 4)
    return {"slices": reply_times(tool.pid, seconds)}


def redis(settings):
    """Redis with the loop trigger"""
    cases = ("50 clients", 50, CPUS[-1], 2), ("one client on the server's core", 1, CPUS[0], 5)
    for title, clients, client_cpu, loss_max in cases:

        def measure(tool):
            return redis_cost(tool, clients, client_cpu, settings.seconds)

        slices = interleave(measure, settings.rounds)["slices"]
        change = print_slices(f"{title}, ns for a request", slices)
        print_target(f"within {loss_max}%", change <= loss_max)


def bystander(settings):
    """A switch-heavy process that is not watched"""
    command = on_cpu(CPUS[0], build_workload(SOURCES / "ping_pong.c"), int(settings.seconds * 500))
    for triggers, tools in (["frame"], TOOLS), (["frame", "loop"], [NoTool, Spiked]):

        def measure(tool):
            start_host(tool, threads=0, options=[f"--trigger={name}" for name in triggers])
            return {"slices": [float(line) for line in tool.processes.run(command).stdout.split()]}

        slices = interleave(measure, settings.rounds, tools)["slices"]
        change = print_slices(
            f"round trip beside a watch with {' and '.join(triggers)}, ns", slices
        )
        print_target("within 2%", change <= 2)


def markers(settings):
    """A frame's begin and end"""
    variables = {**os.environ, "INTEL_LIBITTNOTIFY64": str(COLLECTOR)}
    table = subprocess.check_output([BUILD / "marker_cost"], env=variables, text=True)
    print("".join(f"  {line}\n" for line in table.splitlines()), end="")
    extras = [float(line.split()[-2]) for line in table.splitlines() if "frame" in line]
    print_target("two clock reads plus 20 ns", max(extras) <= 20)
