"""Runs libFuzzer targets. Each keeps its corpus and its log beside its program."""

import argparse
import concurrent.futures
import os
import re
import subprocess
import sys
from pathlib import Path

from harness import durations

from . import seeds

# GLib's own allocator would hide mistakes from the sanitizer, and its warnings are mistakes too.
ENVIRONMENT = {"G_SLICE": "always-malloc", "G_DEBUG": "fatal-warnings"}


def sow(program):
    corpus = program.with_suffix(".corpus")
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(getattr(seeds, program.name.removeprefix("fuzz_"))()):
        (corpus / f"seed-{number}").write_bytes(seed)
    return corpus


def fuzz(program, corpus, seconds):
    """Whether it found nothing."""
    log = program.with_suffix(".log")
    limits = [f"-max_total_time={seconds}", "-timeout=30", "-malloc_limit_mb=512"]
    command = [program, *limits, f"-artifact_prefix={program}-", corpus]
    with open(log, "wb") as output:
        status = subprocess.call(command, stderr=output, env=os.environ | ENVIRONMENT)
    text = log.read_text(errors="replace")
    if status:
        print(f"{text[-6000:]}\n{program.name} FAILED; see {log}", flush=True)
        return False
    inputs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", text).groups()
    print(f"{program.name}: {inputs} inputs in {seconds} s, {edges} edges, no fault", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=durations.seconds, required=True, help="for each")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("programs", type=Path, nargs="+")
    arguments = parser.parse_args()
    with concurrent.futures.ThreadPoolExecutor(arguments.jobs) as pool:
        runs = [pool.submit(fuzz, p, sow(p), arguments.duration) for p in arguments.programs]
    passed = sum(run.result() for run in runs)
    print(f"{passed} passed, {len(runs) - passed} failed")
    return passed < len(runs)


if __name__ == "__main__":
    sys.exit(main())
