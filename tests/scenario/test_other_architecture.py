"""Snapshots recorded on arm64, from a program that signs its return addresses, read anywhere."""

import platform
import shutil

import pytest

from harness import REPOSITORY, functions

FINALIZED = "20261225-175308-f29ab018"
UNFINALIZED = "20261225-175307-dfaa09ea"


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(REPOSITORY / "tests/fixtures/arm64", tmp_path / "store")


def test_a_finalized_snapshot_reads_whole(spikectl, store):
    verdict = spikectl.json("show", FINALIZED, "--store", store)
    assert (verdict["cause"], verdict["syscall"]) == ("lock", "futex")
    assert verdict["stack_complete"]
    (frame,) = [frame for frame in verdict["stack"] if frame["function"] == "plugin_lock"]
    assert (frame["file"], frame["line"]) == ("/src/tests/workloads/studio_plugin.c", 12)
    assert "__arm64_sys_futex" in [frame["function"] for frame in verdict["kernel_stack"]]

    (holder,) = verdict["chain"]
    assert (holder["thread"], holder["cause"]) == ("holder", "sleep")
    assert "hold_lock" in functions(holder)


def test_an_unfinalized_one_has_a_cause_and_is_unwound_only_on_arm64(spikectl, store):
    verdict = spikectl.json("show", UNFINALIZED, "--store", store)
    assert (verdict["cause"], verdict["syscall"]) == ("sleep", "clock_nanosleep")
    if platform.machine() != "aarch64":
        assert verdict["stack"] == []
        assert "is from aarch64" in spikectl.error("finalize", UNFINALIZED, "--store", store)
        assert (store / UNFINALIZED / "stacks").exists()
