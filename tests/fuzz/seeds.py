"""The first inputs of each target. Snapshots are recorded now, so they have today's format."""

import functools
import re
import struct
import subprocess
import tempfile
from pathlib import Path

from harness import REPOSITORY, SPIKECTL, build_workload

SEPARATOR = b"==part=="
PART_HEADER_BYTES = 32
TRIGGER_DUMP = 8
WATCH_KEYS = b"""[Watch all]
Pid=1
Trigger=function:render@libplugin.so
Trigger=usdt:begin,end
Trigger=task:load*
CpuMask=0-3,7
StackBytes=64K
Stacks=fp
Frequency=99
StartPaused=yes
Before=1.5 s
Cgroup=/system.slice
Module=lib*.so
Finalize=deferred
[Daemon]
Metrics=[::1]:9473
OnSpike=/bin/true "a b"
"""


def output_of(*command):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    result = subprocess.run(command, **pipes)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def payload(path):
    return output_of("zstd", "-dc", path)[PART_HEADER_BYTES:]


@functools.cache
def recorded():
    """For a sleep, a lock wait and a computation: the payloads of the parts, and the files."""
    host = build_workload("studio_host.c", markers="spiked")
    plugin = build_workload("studio_plugin.c", shared=True)
    options = ["--threshold", "100ms", "--before", "50ms", "--frequency", "49"]
    found = []
    with tempfile.TemporaryDirectory() as store:
        run = [SPIKECTL, "run", "--store", store, "--finalize", "deferred", *options]
        output_of(*run, "--", host, plugin, "2", "9", "3")
        for folder in sorted(Path(store).glob("[0-9]*")):
            parts = {"stacks": payload(folder / "stacks")}
            pack = output_of(SPIKECTL, "pack", folder.name, "--store", store, "--output", "-")
            parts |= {name: payload(folder / name) for name in ("window", "unwound", "names")}
            found.append((parts, [pack, (folder / "window").read_bytes()]))
    assert found, "the workload's stalls gave no snapshot"
    return found


def snapshot():
    for parts, _ in recorded():
        (length,) = struct.unpack_from("<Q", parts["window"])
        description = parts["window"][8:][:length]
        records = parts["window"][8 + (length + 7) // 8 * 8 :]
        as_dump = description.replace(b'"trigger":0', b'"trigger":%d' % TRIGGER_DUMP)
        pieces = [description, records, parts["unwound"], parts["names"]]
        yield SEPARATOR.join(pieces)
        yield SEPARATOR.join([as_dump, *pieces[1:]])
        yield SEPARATOR * 4 + parts["stacks"][:8192]


def pack():
    for _, files in recorded():
        yield from files


def options():
    yield WATCH_KEYS
    for path in REPOSITORY.glob("conf/**/*.conf"):
        yield re.sub(rb"(?m)^#(?=\[|\w+=.)", b"", path.read_bytes())


def perf_map():
    yield b"1000 20 first\n0x1008 0x10 LazyCompile:*second\r\n7f0000001000 ff third\n"


def markers():
    """One event of each type, a method, and a thread in an open frame; see fuzz_markers.c."""

    def scribble(table, flags, offset, content):
        return bytes([table, flags, offset, len(content)]) + content

    for kind in range(1, 10):
        event = struct.pack("<BBHIIQQ", kind, kind % 4, 0, 1, 1, 2000, 1000)
        yield scribble(2, 0, 1, b"name") + scribble(3 + (kind > 2), 4, 0, event)
    yield scribble(5, 4, 0, struct.pack("<IQQ", 16, 4096, 1000) + b"method")
    yield scribble(0, 0, 32, b"\1") + scribble(1, 0, 0, struct.pack("<IIIIQI", 1, 0, 1, 0, 1000, 1))
