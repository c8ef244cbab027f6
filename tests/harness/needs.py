"""Skipping a test, with the reason, where a privilege or a tool is missing."""

import os
import re
import shutil
from pathlib import Path

import pytest

from .paths import SHARED_BUILD

CAPTURE_SOURCES = ("bpf",)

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


def need_capture(source):
    privileged = has_capability(CAP_SYS_ADMIN)
    if source == "bpf":
        need(privileged, "bpf capture needs root")
        need(Path("/sys/kernel/btf/vmlinux").exists(), "bpf capture needs a kernel with BTF")
    elif source == "perf":
        paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
        need(privileged or paranoia <= 2, "perf capture needs perf_event_paranoid of 2 or less")


def itt_prefix():
    """The folder that holds Intel's include/ and lib/libittnotify.a."""
    prefix = Path(os.environ.get("ITT_PREFIX", SHARED_BUILD / "itt"))
    need(
        (prefix / "lib" / "libittnotify.a").exists(),
        "needs Intel's ITT static part: install micromamba, or set ITT_PREFIX",
    )
    return prefix
