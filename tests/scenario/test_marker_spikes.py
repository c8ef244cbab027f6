"""Markers, pauses and notes, from the program through the daemon to the verdict."""

import pytest

from harness import MS, functions, only, wait_until
from harness.needs import BEST_CAPTURE, CAPTURE_SOURCES
from harness.scripts import Script, script_plugin, script_program

# Every capture source reads markers in the same way.
pytestmark = pytest.mark.captures(BEST_CAPTURE)

FIXED = ("--threshold", "200ms")


def stall(name):
    return f"begin {name};sleep 400;end {name}"


def names(verdicts):
    return sorted(verdict["name"] for verdict in verdicts)


@pytest.fixture
def spikes(run):
    """The verdicts of `spikectl run` on some scripts."""

    def of(api, *scripts, options=FIXED):
        return run(*options, "--", script_program(api), *scripts).verdicts

    return of


def test_the_task_trigger_times_what_its_glob_matches(spikes):
    scripts = [
        "begin frame;task other;sleep 400;task-end;end frame",
        "task load-plain;sleep 400;task-end",
        "overlap load-overlapped 1;sleep 400;overlap-end - 1",
        "event load-event;sleep 400;event-end load-event",
    ]
    verdicts = spikes("itt", *scripts, options=[*FIXED, "--trigger", "task:load-*"])
    assert names(verdicts) == ["load-event", "load-overlapped", "load-plain"]
    assert {(verdict["trigger"], verdict["cause"]) for verdict in verdicts} == {("task", "sleep")}


def test_the_task_trigger_learns_a_usual_duration(spikes):
    scripts = ["repeat 300 task job;sleep 1;task-end", "task job;sleep 500;task-end"]
    verdicts = spikes("spiked", *scripts, options=["--trigger", "task"])
    verdict = only([verdict for verdict in verdicts if verdict["duration_ns"] >= 500 * MS])
    assert 1 * MS <= verdict["typical_ns"] < verdict["threshold_ns"] < 500 * MS


@pytest.mark.parametrize(
    "api, stop, restart",
    [
        ("spiked", "pause-thread", "resume-thread"),
        ("itt", "pause", "resume"),
        ("itt", "push", "pop"),
    ],
)
def test_a_stall_in_a_pause_is_no_spike(spikes, api, stop, restart):
    scripts = [f"begin cut;{stop};{stall('paused')};{restart};end cut", stall("seen"), stop]
    verdict = only(spikes(api, *scripts))
    assert (verdict["name"], verdict["cause"]) == ("seen", "sleep")


@pytest.mark.captures(*CAPTURE_SOURCES)
def test_a_program_that_resumes_only_for_its_frames(spikes):
    quick = "repeat 20 resume;begin a;end a;pause;sleep 10"
    scripts = [quick, f"resume;{stall('a')};pause", quick]
    verdict = only(spikes("itt", *scripts, options=[*FIXED, "--start-paused"]))
    assert "planted_stall" in functions(verdict)


@pytest.mark.parametrize("resume", ["resume", "pop"])
def test_a_watch_that_starts_paused_waits_for_the_programs_resume(spikes, resume):
    scripts = [stall("before"), resume, stall("after")]
    assert names(spikes("itt", *scripts, options=[*FIXED, "--start-paused"])) == ["after"]


def test_an_ignored_thread_and_a_detached_process_give_no_spike(spikes):
    scripts = [f"@1 ignore;{stall('ignored')}", stall("seen"), f"detach;resume;{stall('detached')}"]
    assert names(spikes("itt", *scripts)) == ["seen"]


def test_the_program_asks_for_a_snapshot(spikes):
    verdict = only(spikes("spiked", "begin a;sleep 20;end a;snapshot underrun;sleep 200"))
    assert (verdict["trigger"], verdict["name"]) == ("dump", "underrun")


def test_metadata_and_counters_are_shown_with_the_spike(spikes, spikectl, store):
    notes = "int number 4711;text request abc-123;count queued 42"
    verdict = only(spikes("itt", f"@1 name render;begin a;{notes};sleep 400;end a"))
    assert verdict["thread"] == "render"
    shown = {note["name"]: str(note["value"]) for note in verdict["notes"]}
    assert shown == {"number": "4711", "request": "abc-123", "queued": "42"}
    assert "abc-123" in spikectl("show", "last", "--store", store).stdout


def test_a_frame_ended_on_another_thread_is_the_first_threads_spike(spikes):
    verdict = only(spikes("itt", "begin a;sleep 400", "@1 end a"))
    assert verdict["tid"] == verdict["pid"]
    assert "planted_stall" in functions(verdict)


@pytest.mark.captures(*CAPTURE_SOURCES)
def test_parent_and_child_each_have_their_spikes(spikes):
    parent, child = spikes("itt", stall("parent"), "fork", stall("child"))
    assert (parent["name"], child["name"]) == ("parent", "child")
    assert child["tid"] == child["pid"] != parent["pid"]
    assert "planted_stall" in functions(child)


def test_host_and_plugin_with_different_itt_releases(spikes):
    scripts = [stall("host"), f"load {script_plugin('old-itt')}", f"plugin {stall('plugin')}"]
    assert names(spikes("itt", *scripts)) == ["host", "plugin"]


def watch(daemon, script):
    daemon.watch("host", "--pid", script.pid, *FIXED)


def await_markers(daemon):
    wait_until(lambda: daemon.watch_status("host")["marker_processes"], "the markers")


@pytest.mark.captures(*CAPTURE_SOURCES)
def test_a_plugin_loaded_later_needs_no_variable(processes, daemon):
    host = Script(processes, None)
    watch(daemon, host)
    host(f"load {script_plugin('spiked')}", f"@1 plugin {stall('plugin')}")
    assert "planted_stall" in functions(only(daemon.wait_for_verdicts()))


@pytest.mark.captures("bpf")
def test_markers_are_found_in_a_host_that_closed_every_descriptor(processes, daemon):
    host = Script(processes, "spiked", "close-all")
    watch(daemon, host)
    host(stall("a"))
    assert names(daemon.wait_for_verdicts()) == ["a"]


def test_the_daemon_outlives_scribbles_on_marker_memory(processes, daemon):
    host, neighbour = Script(processes, "spiked", "begin a;end a"), Script(processes, "spiked")
    watch(daemon, host)
    await_markers(daemon)
    # First the tables alone, then the counts before them, then the header too.
    for skip in (192, 20, 0):
        for seed in (1, 0):
            host(f"scribble {seed} {skip};begin a;sleep 150;end a")
            assert daemon.status()["pid"] == daemon.pid
    daemon.watch("neighbour", "--pid", neighbour.pid, *FIXED)
    neighbour(stall("seen"))
    assert only(daemon.wait_for_verdicts(name="seen"))["cause"] == "sleep"
    daemon.stop()
