"""When a frame is reported, and that it is reported once."""

import pytest

from harness import MS, functions, named, only, wait_until
from harness.obedient import obedient_program, order, start_obedient


def finish(run, process):
    process.close_input()
    assert process.wait() == 0
    return run.printed(process)


def test_quiet_program_gives_no_snapshot(run, spikectl):
    process = run.start("--threshold", "2s", "--", obedient_program())
    order(process, "spin 1 100")
    assert finish(run, process) == []
    assert spikectl.json("list", "--store", run.store) == []
    assert "0 spikes in 100 timed" in process.stderr


def test_auto_threshold_learns_each_name_separately(run):
    process = run.start("--", obedient_program())
    order(process, "sleep 1 200 quick")
    order(process, "sleep 300 1 quick")
    order(process, "sleep 300 1 never seen before")

    verdicts = finish(run, process)
    verdict = only([found for found in verdicts if found["duration_ns"] >= 300 * MS])
    assert verdict["name"] == "quick"
    assert MS <= verdict["typical_ns"] < verdict["threshold_ns"] < 300 * MS


def test_hang_is_reported_while_it_hangs_and_then_gets_its_duration(run, spikectl):
    process = run.start("--threshold", "100ms", "--hang-after", "400ms", "--", obedient_program())
    process.send("hang 0")
    hanging = only(wait_until(lambda: run.printed(process)))
    assert hanging["ongoing"]
    assert hanging["duration_ns"] >= 400 * MS
    assert "do_hang" in functions(hanging)

    order(process, "")
    ended = finish(run, process)[-1]
    assert (ended["id"], ended["ongoing"]) == (hanging["id"], False)
    assert ended["duration_ns"] > hanging["duration_ns"]
    assert only(spikectl.verdicts(run.store))["duration_ns"] == ended["duration_ns"]


@pytest.mark.parametrize("first", ["daemon", "program"])
def test_either_side_may_start_first(start_daemon, processes, first):
    if first == "program":
        program = start_obedient(processes)
        order(program, "spin 1 5")
    daemon = start_daemon()
    # Until it executes, the shell stands in for a program that has not started.
    if first == "daemon":
        program = processes.start(["sh", "-c", 'read -r go; exec "$0"', obedient_program()])
    daemon.watch("either", "--pid", program.pid, "--threshold", "100ms")
    if first == "daemon":
        program.send()
        order(program, "spin 1 5")
    wait_until(lambda: daemon.watch_status("either")["marker_processes"] == 1)

    order(program, "sleep 300")
    verdict = only(daemon.wait_for_verdicts(name="sleep"))
    assert verdict["cause"] == "sleep"
    assert "do_sleep" in functions(verdict)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_restarted_daemon_reports_no_spike_twice(start_daemon, processes, ending):
    program = start_obedient(processes)
    order(program, "spin 1")
    for name in ("first", "second"):
        daemon = start_daemon()
        daemon.watch("again", "--pid", program.pid, "--threshold", "100ms")
        order(program, f"sleep 300 1 {name}")
        daemon.wait_for_verdicts(name=name)
        spikes = daemon.watch_status("again")["spikes"]
        getattr(daemon, ending)()

    verdicts = daemon.verdicts()
    assert [len(named(verdicts, name)) for name in ("first", "second")] == [1, 1]
    assert spikes == 1
