"""Times `spikectl finalize` on a one-second window, beside `perf report` and `addr2line`.

Needs root and the packages of the group `bench`. The programs are generated once, under build/.
"""

import argparse
import collections
import os
import resource
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import BUILD, REPOSITORY, SPIKECTL, SPIKED, WORKLOADS, wait_until  # noqa: E402

HERE = Path(__file__).resolve().parent
DEBUG_BYTES = 200_000_000
FREQUENCY = "499"
SECONDS_MAX = 120
TIMED_OUT = 124
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

Cost = collections.namedtuple("Cost", "seconds cpu_seconds megabytes")


def output_of(*command, **settings):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **settings).stdout


def debug_bytes(path, prefix=b".debug_"):
    rows = [line.split() for line in output_of("size", "-A", path).splitlines()]
    return sum(int(row[1]) for row in rows if row and row[0].startswith(prefix))


def generate(name, least_debug_bytes):
    """Links one compiled unit as often as it takes. Equal strings merge, so they do not count."""
    folder = BUILD / "bench"
    folder.mkdir(exist_ok=True)
    unit, program = folder / "large_unit.o", folder / name
    if not unit.exists():
        output_of("g++", "-O2", "-g", "-fno-gnu-unique", "-c", HERE / "large_unit.cpp", "-o", unit)
        output_of("objcopy", "--keep-global-symbol=none", "--remove-section=.group", unit)
    if not program.exists():
        copies = 1 + least_debug_bytes // (debug_bytes(unit) - debug_bytes(unit, b".debug_str"))
        flags = ["-O2", "-g", "-fuse-ld=lld", f"-I{REPOSITORY}/include", f"-I{WORKLOADS}"]
        library = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lspiked"]
        output_of("g++", *flags, HERE / "large_main.cpp", *[unit] * copies, *library, "-o", program)
    return program


def record(program, scratch, frames):
    """A store with a deferred snapshot of each frame."""
    store, socket = scratch / "recorded", scratch / "control"
    places = ["--config", "/dev/null", "--socket", socket, "--store", store]
    options = ["--threshold", "500ms", "--finalize", "deferred", "--frequency", FREQUENCY]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([SPIKED, *places], **QUIET) as daemon:
        try:
            wait_until(socket.exists, "the daemon")
            with subprocess.Popen([program, str(frames)], **pipes) as target:
                target.stdout.readline()
                watch = ["watch", "large", "--socket", socket, "--pid", str(target.pid)]
                output_of(SPIKECTL, *watch, *options)
            wait_until(lambda: len(list(store.glob("*/modules.txt"))) == frames, "the snapshots")
        finally:
            daemon.terminate()
    return store


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(*command):
    """The memory is the peak of the largest process, mapped files included."""
    with tempfile.NamedTemporaryFile("r") as usage:
        wrappers = ["time", "--quiet", "-f", "%M", "-o", usage.name, "timeout", str(SECONDS_MAX)]
        start, cpu_before = time.perf_counter(), children_cpu_seconds()
        status = subprocess.run([*wrappers, *command], **QUIET).returncode
        assert status in (0, TIMED_OUT), command
        seconds = time.perf_counter() - start
        return Cost(seconds, children_cpu_seconds() - cpu_before, int(usage.read()) * 1024 / 1e6)


def evict(path):
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def fresh_store(recorded, store):
    """The snapshots alone, as if the daemon had only just written them."""
    shutil.rmtree(store, ignore_errors=True)
    shutil.copytree(recorded, store, ignore=shutil.ignore_patterns("modules*", "cache"))
    os.sync()
    return sorted(path.name for path in store.glob("[0-9]*"))


def addresses_in(snapshot):
    """Those in the module that most places are in, which is the program."""
    payload = output_of("zstd", "-dc", snapshot / "unwound")[32:]
    (count,) = struct.unpack_from("<I", payload)
    places = list(struct.iter_unpack("<QI12x", payload[24 : 24 + 24 * count]))
    program = statistics.mode(module for _, module in places)
    return sorted({hex(address) for address, module in places if module == program})


def compare(program, scratch, rounds):
    recorded, store, data = record(program, scratch, 2), scratch / "store", scratch / "perf.data"
    sampling = ["-N", "-e", "cpu-clock", "-F", FREQUENCY, "--call-graph", "dwarf", "-o", data]
    output_of("perf", "record", "-q", *sampling, program, stdin=subprocess.DEVNULL)

    costs = collections.defaultdict(list)
    for _ in range(rounds):
        first, second = fresh_store(recorded, store)
        finalize = [SPIKECTL, "finalize", "--store", store]
        evict(program)
        costs["finalize: empty cache, file not in memory"].append(measure(*finalize, first))
        fresh_store(recorded, store)
        costs["finalize: empty cache"].append(measure(*finalize, first))
        costs["finalize: the next window"].append(measure(*finalize, second))
        shutil.rmtree(store / second)
        shutil.copytree(recorded / second, store / second)
        costs["finalize: every address cached"].append(measure(*finalize, second))

    addresses = addresses_in(store / first)
    costs["addr2line -fCi"].append(measure("addr2line", "-fCi", "-e", program, *addresses))
    report = ["perf", "report", "--stdio", "-i", data]
    costs["perf report"].append(measure(*report))
    costs["perf report --no-inline (no lines)"].append(measure(*report, "--no-inline"))
    print(f"\n{debug_bytes(program) / 1e6:.0f} MB of debug data, {len(addresses)} addresses in it")
    return costs


def print_costs(costs):
    for name, runs in costs.items():
        times = [run.seconds * 1000 for run in runs]
        spread = f"({min(times):.0f} to {max(times):.0f})" if len(runs) > 1 else ""
        spread += "(stopped)" * (min(times) > SECONDS_MAX * 1000)
        memory = max(run.megabytes for run in runs)
        cpu = statistics.median(run.cpu_seconds * 1000 for run in runs)
        elapsed = f"{statistics.median(times):7.0f} ms {spread:16}"
        print(f"  {name:44}{elapsed}{cpu:7.0f} ms of CPU {memory:5.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    os.environ.pop("DEBUGINFOD_URLS", None)
    for name, size in ("small", 0), ("large", DEBUG_BYTES):
        with tempfile.TemporaryDirectory() as scratch:
            print_costs(compare(generate(name, size), Path(scratch), rounds))


if __name__ == "__main__":
    main()
