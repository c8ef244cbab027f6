"""Files that a watched program offers neither stop the daemon nor make it read another file."""

import os
import struct
from pathlib import Path

import pytest

from harness import build_workload, functions, only
from harness.needs import BEST_CAPTURE

pytestmark = pytest.mark.captures(BEST_CAPTURE)

MAP_LINE = "10000000 1000 named_by_the_map\n"


def start(processes, *arguments):
    program = processes.start([build_workload("offered_code.c", markers="spiked"), *arguments])
    program.wait_for_output("ready")
    return program


def caller_of_the_stall(daemon, program):
    daemon.watch("app", "--pid", program.pid, "--threshold", "200ms")
    program.send()
    verdict = only(daemon.wait_for_verdicts())
    assert verdict["cause"] == "sleep"
    return verdict["stack"][functions(verdict).index("stall") + 1]


@pytest.mark.parametrize("kind", ["file", "symlink", "fifo"])
def test_only_a_plain_perf_map_is_read(daemon, processes, tmp_path, kind):
    program = start(processes)
    perf_map, other = Path(f"/tmp/perf-{program.pid}.map"), tmp_path / "other"
    other.write_text(MAP_LINE)
    try:
        if kind == "file":
            perf_map.write_text(MAP_LINE)
        elif kind == "symlink":
            perf_map.symlink_to(other)
        else:
            os.mkfifo(perf_map)
        caller = caller_of_the_stall(daemon, program)
    finally:
        perf_map.unlink()
    assert caller["function"] == ("named_by_the_map" if kind == "file" else None)


def test_a_malformed_module_costs_only_its_names(daemon, processes, tmp_path):
    module = tmp_path / "malformed.so"
    header = Path("/bin/sh").read_bytes()[:32] + struct.pack("<QQ", 64, 2**63)
    module.write_bytes(header.ljust(2 * os.sysconf("SC_PAGE_SIZE"), b"\xff"))
    program = start(processes, module)
    caller = caller_of_the_stall(daemon, program)
    assert (caller["function"], caller["module"]) == (None, str(module))
    assert "malformed.so" in daemon.ctl("doctor", "--pid", program.pid).stdout
