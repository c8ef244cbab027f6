"""What a daemon holds, as the kernel tells it and not as the daemon does."""

import contextlib
import os
import re
from pathlib import Path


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
