"""The rows that measure what a tool takes from the machine."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path
from statistics import median

from harness import BUILD, COLLECTOR, build_workload, need_tool

from .figures import MIB, added, interleave, percent_changed, ratio
from .figures import print_beside, print_figure, print_target, spread
from .tools import TOOLS, NoTool, Perf, Spiked, answer, cpu_ns

SOURCES = Path(__file__).parent
CPUS = sorted(os.sched_getaffinity(0))
SETTLE_SECONDS = 1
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
    clocks = {"host": lambda: cpu_ns(tool.pid), "own": tool.own_cpu_ns}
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


def print_cpu(title, by_tool):
    print_beside(f"{title}, % of a core", by_tool, change=added, unit="points")


def cpu(settings):
    """CPU and frame time of a host with 4,000 threads and 25 frames a second"""
    figures = interleave(lambda tool: host_cost(tool, settings.seconds), settings.rounds)
    shares = {}
    for name, title in ("processes", "CPU of the processes alone"), ("whole", "CPU in all"):
        print_cpu(title, figures[name])
        shares[name] = ratio(*(median(added(figures[name], tool)) for tool in (Spiked, Perf)))
        print_figure("  what spiked adds, over what perf adds", f"{shares[name]:.2f}")
    print_figure("CPU of the daemon itself, % of a core", spread(figures["own"][Spiked]))
    print_figure("memory of spiked, MiB", spread(figures["memory"][Spiked], 1))
    print_beside("median frame, ms", figures["frame"], 3)
    print_target("at most 1/4 of the CPU that perf adds", shares["whole"] <= 0.25)
    print_target("frame time within 1%", median(percent_changed(figures["frame"], Spiked)) <= 1)


def scale(settings):
    """Five times the threads, and ten times the frame rate"""
    rounds = (settings.rounds + 1) // 2
    base = None
    for threads, rate, factor in (4000, 25, 1), (20000, 25, 5), (4000, 250, 10):

        def measure(tool):
            return host_cost(tool, settings.seconds / 2, threads=threads, rate=rate)

        figures = interleave(measure, rounds, [NoTool, Spiked])
        print_cpu(f"{threads} threads, {rate} frames a second: CPU in all", figures["whole"])
        print_figure("  memory of spiked, MiB", spread(figures["memory"][Spiked], 1))
        cost = median(added(figures["whole"], Spiked))
        if base is None:
            base = cost
            continue
        times = ratio(cost, base)
        print_target(f"at most {factor} times the cost; it is {times:.1f}", times <= factor)
        print_target("memory within 64 MiB", max(figures["memory"][Spiked]) <= MEMORY_LIMIT_MIB)


def redis_cost(tool, clients, client_cpu, requests):
    socket = tool.folder / "redis"
    server = [need_tool("redis-server"), "--port", 0, "--unixsocket", socket, "--save", ""]
    options = ["--trigger", "loop", "--threshold", "100ms"]
    tool.start(on_cpu(CPUS[0], *server, "--dir", tool.folder), "eady to accept", options)

    def load(count):
        client = ["redis-benchmark", "-s", socket, "-c", clients, "-t", "get", "-n", count, "--csv"]
        output = tool.processes.run(on_cpu(client_cpu, *client), timeout=600).stdout
        return float(re.search(r'"GET","([\d.]+)"', output)[1])

    load(20000)
    before_ns = cpu_ns(tool.pid) + tool.own_cpu_ns()
    rate = load(requests)
    return {"rate": rate, "cpu": (cpu_ns(tool.pid) + tool.own_cpu_ns() - before_ns) / requests}


def redis(settings):
    """Redis with the loop trigger"""
    cases = ("50 clients", 50, CPUS[-1], 2), ("one client on the server's core", 1, CPUS[0], 5)
    for title, clients, client_cpu, loss_max in cases:
        with NoTool() as trial:
            rate = redis_cost(trial, clients, client_cpu, 50000)["rate"]

        def measure(tool):
            return redis_cost(tool, clients, client_cpu, int(rate * settings.seconds / 4))

        figures = interleave(measure, 2 * settings.rounds - 1)
        rates = figures["rate"]
        print_beside(f"{title}, requests a second", rates, 0)
        print_beside("CPU of the server and the tool for a request, ns", figures["cpu"], 0)
        print_target(f"within {loss_max}%", median(percent_changed(rates, Spiked)) >= -loss_max)


def bystander(settings):
    """A switch-heavy process that is not watched"""
    command = on_cpu(CPUS[0], build_workload(SOURCES / "ping_pong.c"), int(settings.seconds * 200))
    for triggers, tools in (["frame"], TOOLS), (["frame", "loop"], [NoTool, Spiked]):

        def measure(tool):
            start_host(tool, threads=0, options=[f"--trigger={name}" for name in triggers])
            return {"trip": float(tool.processes.run(command).stdout)}

        trips = interleave(measure, settings.rounds, tools)["trip"]
        print_beside(f"round trip beside a watch with {' and '.join(triggers)}, ns", trips, 0)
        print_target("within 2%", median(percent_changed(trips, Spiked)) <= 2)


def markers(settings):
    """A frame's begin and end"""
    variables = {**os.environ, "INTEL_LIBITTNOTIFY64": str(COLLECTOR)}
    table = subprocess.check_output([BUILD / "marker_cost"], env=variables, text=True)
    print("".join(f"  {line}\n" for line in table.splitlines()), end="")
    extras = [float(line.split()[-2]) for line in table.splitlines() if "frame" in line]
    print_target("two clock reads plus 20 ns", max(extras) <= 20)
