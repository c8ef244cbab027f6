"""Skipping a test, with the reason, where a privilege or a tool is missing."""

import os
import re
import shutil
from pathlib import Path

import pytest

from .paths import SHARED_BUILD

CAPTURE_SOURCES = ("bpf", "perf", "proc")

CAP_SYS_ADMIN = 21


def need(condition, reason):
    if not condition:
        pytest.skip(reason)


def need_root(purpose):
    need(os.geteuid() == 0, f"needs root {purpose}")


def need_tool(name):
    """The path of a program."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    need(path, f"needs {name}")
    return path


def has_capability(number):
    effective = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())
    return bool(int(effective[1], 16) >> number & 1)


def perf_paranoia():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def capture_obstacle(source):
    """Why this user cannot use the source, or None."""
    privileged = has_capability(CAP_SYS_ADMIN)
    if source == "bpf" and not privileged:
        return "bpf capture needs root"
    if source == "bpf" and not Path("/sys/kernel/btf/vmlinux").exists():
        return "bpf capture needs a kernel with BTF"
    if source == "perf" and not privileged and perf_paranoia() > 2:
        return "perf capture needs perf_event_paranoid of 2 or less"
    return None


def need_capture(source):
    need(not capture_obstacle(source), capture_obstacle(source))


# For a scenario that holds for every source alike, and so runs once.
BEST_CAPTURE = next(source for source in CAPTURE_SOURCES if not capture_obstacle(source))


def itt_prefix():
    """The folder that holds Intel's include/ and lib/libittnotify.a."""
    prefix = Path(os.environ.get("ITT_PREFIX", SHARED_BUILD / "itt"))
    need(
        (prefix / "lib" / "libittnotify.a").exists(),
        "needs Intel's ITT static part: install micromamba, or set ITT_PREFIX",
    )
    return prefix
