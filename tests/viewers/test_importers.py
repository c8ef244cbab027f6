"""The exports, read by the viewers that they are for."""

import collections
import json
import re

import pytest

from harness import MS, need_tool
from harness.scenes import HOSTILE_SHOWN


@pytest.fixture
def exported(spikectl, scenes, tmp_path):
    def path_of(scene, name):
        path = tmp_path / f"spike.{'json' if name == 'trace' else name}"
        spikectl("export", *scenes.arguments(scene), "--format", name, "--output", path)
        return path

    return path_of


@pytest.fixture
def pprof(processes):
    def printed(*arguments):
        result = processes.run([need_tool("go"), "tool", "pprof", *arguments])
        assert result.stderr == ""
        return result.stdout

    return printed


def cumulative_ns(top):
    rows = re.findall(r"(?m)^ *\S+ +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.+)$", top)
    return collections.defaultdict(int, {name: int(ns) for ns, name in rows})


def inclusive_us(saved):
    """Each frame's time in the profile that speedscope shows."""
    names = [frame["name"] for frame in saved["shared"]["frames"]]
    totals = collections.Counter()
    for profile in saved["profiles"]:
        for event in profile["events"]:
            totals[names[event["frame"]]] += event["at"] * (1 if event["type"] == "C" else -1)
    return totals


def total_of(totals, prefix):
    return sum(us for name, us in totals.items() if name.startswith(prefix))


def test_pprof_reads_wall_and_cpu_time(pprof, exported, scenes):
    verdict, profile = scenes.verdict("lock"), exported("lock", "pprof")
    top = ["-top", "-unit=ns", "-nodefraction=0"]
    wall = cumulative_ns(pprof(*top, profile))
    cpu = cumulative_ns(pprof(*top, "-sample_index=cpu", profile))
    assert wall["cache_get"] > 250 * MS and cpu["cache_get"] < 50 * MS
    assert cpu["compress_block"] > 0

    slow = pprof(*top, "-tagfocus=thread=render", profile)
    assert f"accounting for {verdict['duration_ns']}ns" in slow
    assert verdict["summary"] in slow
    assert re.search(r"cache_get \S*viewer_scenes.c:\d+", pprof("-top", "-lines", profile))


def test_pprof_reads_hostile_names(pprof, exported):
    top = cumulative_ns(pprof("-top", "-unit=ns", exported("hostile", "pprof")))
    assert total_of(top, HOSTILE_SHOWN) > 350 * MS


@pytest.mark.parametrize("name", ["trace", "folded"])
def test_speedscope_reads_a_lock_chain(browse, exported, name):
    totals = inclusive_us(json.loads(browse("speedscope", exported("lock", name))))
    assert total_of(totals, "cache_get") > 250_000
    assert total_of(totals, "journal_append") > 250_000
    assert total_of(totals, "compress_block") > 0


@pytest.mark.parametrize("name", ["trace", "folded"])
def test_speedscope_reads_hostile_names(browse, exported, name):
    totals = inclusive_us(json.loads(browse("speedscope", exported("hostile", name))))
    assert total_of(totals, HOSTILE_SHOWN.split(";")[0]) > 2 * 350_000
