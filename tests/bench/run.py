"""Measures spiked beside no tool and perf; see docs/performance.md."""

import argparse
import os
import platform
import shutil
import sys
import time

from harness import durations

from . import overhead, recording

ROWS = {
    row.__name__: row
    for row in (
        overhead.cpu,
        overhead.redis,
        overhead.bystander,
        overhead.markers,
        recording.history,
        recording.verdict,
        recording.snapshot,
        overhead.scale,
        recording.store,
        recording.idle,
        recording.finalize,
    )
}
PROGRAMS = ["perf", "redis-server", "redis-benchmark", "zstd", "ld.lld", "g++", "time"]


def rows(text):
    names = text.lower().replace(",", " ").split()
    for name in names:
        if name not in ROWS:
            raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(ROWS)}")
    return names


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=rows, default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=durations.seconds, default=2)
    settings = parser.parse_args()
    if settings.rounds < 1:
        parser.error("there must be at least one round")
    if os.geteuid() != 0:
        parser.error("BPF and scheduler tracepoints need root")
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        parser.error(f"{', '.join(missing)}: not found; run tests/setup/install-packages bench")

    os.environ.pop("DEBUGINFOD_URLS", None)
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f}")
    print("Figures are medians unless they say otherwise, with the least and the most in brackets.")
    for name in settings.rows:
        print(f"\n{name}: {ROWS[name].__doc__}", flush=True)
        begin = time.monotonic()
        ROWS[name](settings)
        print(f"  ({time.monotonic() - begin:.0f} s)", flush=True)


if __name__ == "__main__":
    sys.exit(main())
