"""The main job: a plugin's stalls in a host with 4,000 threads, and OpenMP without markers."""

import re
from datetime import datetime, timezone

import pytest

from harness import COLLECTOR, MS, WORKLOADS, build_workload, functions, only, wait_until
from harness.needs import BEST_CAPTURE

THRESHOLD = ["--threshold", "100ms"]
STALLS = [
    ("plugin_sleep", "sleep_ms"),
    ("plugin_lock", "contend_ms"),
    ("plugin_compute", "spin_ms"),
]


def studio(markers):
    host = build_workload("studio_host.c", markers=markers)
    return [host, build_workload("studio_plugin.c", shared=True), 4000]


def line_of(text):
    lines = (WORKLOADS / "studio_plugin.c").read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def planted_verdicts(verdicts, host_output):
    """Checks the verdicts against the host's own times, since a busy machine adds slow frames."""
    frames = re.findall(r"^(planted|ordinary) (\d+)$", host_output, re.MULTILINE)
    disturbed = [ns for kind, ns in frames if kind == "ordinary" and int(ns) > 100 * MS]
    measured = [int(ns) for kind, ns in frames if kind == "planted"]
    assert len(measured) == 3
    assert 3 <= len(verdicts) <= 3 + len(disturbed)

    planted = sorted(verdicts, key=lambda verdict: verdict["duration_ns"])[-3:]
    planted.sort(key=lambda verdict: verdict["started"])
    for verdict, measured_ns in zip(planted, measured):
        assert verdict["name"] == "studio.render"
        assert 200 * MS < verdict["duration_ns"] <= measured_ns
        assert sum(verdict["time"].values()) == verdict["duration_ns"]
        assert not verdict["ongoing"]
    return planted


def check_stalls(planted, capture):
    assert [verdict["cause"] for verdict in planted[:2]] == ["sleep", "lock"]
    waited_for_cpu = planted[2]["time"]["runnable_ns"] > planted[2]["duration_ns"] // 3
    assert planted[2]["cause"] == "compute" or waited_for_cpu

    # /proc shows no stack of a running thread.
    for verdict, (function, helper) in zip(planted, STALLS[:2] if capture == "proc" else STALLS):
        (frame,) = [frame for frame in verdict["stack"] if frame["function"] == function]
        assert frame["module"].endswith("libstudio_plugin.so")
        assert frame["file"].endswith("studio_plugin.c")
        assert frame["line"] == line_of(f"{helper}(STALL_MS)")
        assert {"plugin_render", "host_frame", "main"} <= set(functions(verdict))


@pytest.mark.alone
def test_run_reports_three_stalls_though_the_host_exits_right_after_the_last(run, capture):
    result = run(*THRESHOLD, "--", *studio("itt"))
    check_stalls(planted_verdicts(result.verdicts, result.stdout), capture)


@pytest.mark.alone
def test_separately_started_daemon_reports_the_same(daemon, processes, capture):
    host = processes.start(studio("itt"), env={"INTEL_LIBITTNOTIFY64": COLLECTOR})
    host.wait_for_output("ready")
    daemon.watch("studio", "--pid", host.pid, *THRESHOLD)
    host.send()
    assert host.wait() == 0

    wait_until(lambda: daemon.watch_status("studio")["state"] == "ended")
    wait_until(lambda: daemon.watch_status("studio")["spikes"] >= 3)
    verdicts = daemon.wait_for_verdicts(daemon.watch_status("studio")["spikes"])
    check_stalls(planted_verdicts(verdicts, host.stdout), capture)
    assert {(v["watch"], v["pid"], v["tid"]) for v in verdicts} == {("studio", host.pid, host.pid)}


@pytest.mark.captures(BEST_CAPTURE)
@pytest.mark.alone
def test_verdict_comes_while_the_host_runs_and_tells_the_time_of_day(run):
    process = run.start(*THRESHOLD, "--", *studio("spiked"), 100_000, 10)
    before = datetime.now(timezone.utc)
    process.send()
    verdict = wait_until(lambda: run.printed(process))[0]
    assert process.returncode is None
    assert before <= datetime.fromisoformat(verdict["started"]) <= datetime.now(timezone.utc)


@pytest.mark.parametrize("frames_mode", [None, "1"], ids=["begun-and-ended", "submitted"])
def test_openmp_program_needs_no_markers(run, capture, frames_mode):
    program = build_workload("openmp_regions.c", compiler="clang", flags=["-fopenmp"])
    variables = {"KMP_FORKJOIN_FRAMES_MODE": frames_mode}
    verdicts = run("--threshold", "400ms", "--", program, env=variables).verdicts

    verdict = only(verdicts)
    assert "omp$" in verdict["name"]
    assert verdict["duration_ns"] >= 400 * MS
    if frames_mode is None:
        assert verdict["cause"] == "sleep"
        assert "relax_grid" in functions(verdict)
