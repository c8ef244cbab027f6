"""Programs with a known chain of calls, and the ways in which their files get changed."""

import shlex
import shutil
import struct
import subprocess

from .needs import need_tool
from .paths import WORKLOADS
from .verdicts import functions
from .workloads import build_workload

CHAIN_SOURCE = WORKLOADS / "stacks/chain.c"
STALL_LINE = 1 + next(
    number
    for number, line in enumerate(CHAIN_SOURCE.read_text().splitlines())
    if "/* the stall */" in line
)
CHAIN = ["chain_inner", "chain_entry", "main"]
CHAIN_WITH_INLINED = ["sleep_ms", "chain_inner", "chain_folded", "chain_entry", "main"]
# Catches the sleep of each chain program, which has no markers.
CHAIN_TRIGGER = ["--trigger", "blocked", "--thread", "chain-*", "--threshold", "200ms"]


def tool(name, *arguments, **settings):
    command = [need_tool(name), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, **settings).stdout


def chain_program(path, *flags, compiler=None):
    """A copy of the program at `path`, free to be changed."""
    built = build_workload("stacks/chain.c", "stacks/chain_main.c", flags=flags, compiler=compiler)
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(built, path)
    return path


def chain_library(path, *flags):
    shutil.copy(build_workload("stacks/chain.c", flags=flags, shared=True), path)
    return path


def split_off_debug_data(program, debug_file, link=False):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", program, debug_file)
    tool("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] * link), program)
    return debug_file


def drop_section_headers(path):
    content = bytearray(path.read_bytes())
    struct.pack_into("<Q", content, 0x28, 0)
    struct.pack_into("<HH", content, 0x3C, 0, 0)
    path.write_bytes(content)


def build_id(path):
    return tool("readelf", "--notes", path).split("Build ID: ")[1].split()[0]


def symbol_range(path, name):
    (fields,) = [f for f in map(str.split, tool("nm", "-S", path).splitlines()) if f[-1] == name]
    return range(int(fields[0], 16), int(fields[0], 16) + int(fields[1], 16))


def run_chains(run, programs, *options):
    """Runs chain programs side by side. The verdict of each, in the same order."""
    starts = [f"{shlex.quote(str(path))} chain-{i} &" for i, path in enumerate(programs)]
    command = ["sh", "-c", " ".join([*starts, "wait"])]
    verdicts = run(*CHAIN_TRIGGER, *options, "--", *command).verdicts
    by_thread = {verdict["thread"]: verdict for verdict in verdicts}
    return [by_thread[f"chain-{i}"] for i in range(len(programs))]


def chain_in(verdict):
    """Those functions of the stack that belong to the chain."""
    return [name for name in functions(verdict) if name in CHAIN_WITH_INLINED]


def assert_fully_named(verdict):
    assert chain_in(verdict) == CHAIN_WITH_INLINED
    frame = verdict["stack"][functions(verdict).index("chain_inner")]
    assert (frame["file"], frame["line"]) == (str(CHAIN_SOURCE), STALL_LINE)
    assert verdict["stack_complete"]
