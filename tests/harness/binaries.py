"""Programs with a known chain of calls, and the ways in which their files get changed."""

import shutil
import struct
import subprocess

from .needs import need_tool
from .paths import WORKLOADS
from .verdicts import functions
from .waiting import wait_until
from .workloads import build_workload

CHAIN_SOURCE = WORKLOADS / "stacks/chain.c"
STALL_LINE = 1 + next(
    number
    for number, line in enumerate(CHAIN_SOURCE.read_text().splitlines())
    if "/* the stall */" in line
)
CHAIN = ["chain_inner", "chain_entry", "main"]
CHAIN_WITH_INLINED = ["sleep_ms", "chain_inner", "chain_folded", "chain_entry", "main"]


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


class Chains:
    """Runs chain programs side by side under a watch. They have no markers, so each names its
    thread and the watch takes any long wait of such a thread."""

    def __init__(self, daemon, processes):
        self._daemon = daemon
        self._processes = processes
        self._count = 0

    def record(self, programs, *options):
        """The names of their threads, once the programs have ended."""
        names = [f"chain-{self._count + i}" for i in range(len(programs))]
        self._count += len(programs)
        started = [self._processes.start(command) for command in zip(programs, names)]
        for process in started:
            process.wait_for_output("ready")

        selectors = [f"--exe={program}" for program in programs]
        threads = [f"--thread={name}" for name in names]
        trigger = ["--trigger", "blocked", "--threshold", "200ms", "--after", "0"]
        self._daemon.watch(names[0], *selectors, *threads, *trigger, *options)
        for process in started:
            process.close_input()
        assert not any(process.wait() for process in started)
        return names

    def __call__(self, programs, *options):
        """The verdict of each program's sleep."""
        names = self.record(programs, *options)
        verdicts = {}

        def all_seen():
            found = self._daemon.wait_for_verdicts(self._count)
            verdicts.update({v["thread"]: v for v in found if v["cause"] == "sleep"})
            return verdicts.keys() >= set(names)

        wait_until(all_seen, "a verdict for each program")
        return [verdicts[name] for name in names]


def chain_in(verdict):
    """Those functions of the stack that belong to the chain."""
    return [name for name in functions(verdict) if name in CHAIN_WITH_INLINED]


def assert_fully_named(verdict):
    assert chain_in(verdict) == CHAIN_WITH_INLINED
    frame = verdict["stack"][functions(verdict).index("chain_inner")]
    assert (frame["file"], frame["line"]) == (str(CHAIN_SOURCE), STALL_LINE)
    assert verdict["stack_complete"]
