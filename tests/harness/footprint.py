"""What a daemon holds and uses, as the kernel tells it and not as the daemon does."""

import contextlib
import os
import re
import time
from pathlib import Path


def cpu_ns(pid):
    """The scheduler's exact count for all its threads, and the ticks of its ended children."""
    process_clock = ~pid << 3 | 2
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    children_ns = (int(fields[13]) + int(fields[14])) * 10**9 // os.sysconf("SC_CLK_TCK")
    return time.clock_gettime_ns(process_clock) + children_ns


def descriptors(pid):
    """The fields of each open descriptor in /proc/PID/fdinfo, with its target as "link"."""
    found = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            fields = dict(re.findall(r"^(\w+):\s*(.*)$", path.read_text(), re.MULTILINE))
            found.append({**fields, "link": os.readlink(f"/proc/{pid}/fd/{path.name}")})
    return found


def kernel_bytes(pid):
    """Its BPF maps, the ring buffer and task storage among them, and its BPF programs."""
    objects = {
        (fields.get("map_id"), fields.get("prog_id")): int(fields["memlock"])
        for fields in descriptors(pid)
        if "memlock" in fields
    }
    return sum(objects.values())


def resident_bytes(pid):
    """Without the mappings of BPF maps, which kernel_bytes() counts once."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    mappings = re.findall(r"^[0-9a-f]+-[0-9a-f]+ (.*)\n(?:.*\n)*?Rss: +(\d+) kB", smaps, re.M)
    return sum(int(size) << 10 for name, size in mappings if "bpf-map" not in name)
