"""The verbs that talk to a running daemon."""

import json
import os
import pty
import select
import termios

import pytest

from harness import MS, only, wait_until
from harness.needs import BEST_CAPTURE, CAPTURE_SOURCES
from harness.obedient import order, start_obedient

pytestmark = pytest.mark.captures(BEST_CAPTURE)

ABSENT = f"absent-{os.getpid()}"


@pytest.fixture
def program(daemon, processes):
    """A program with markers, under a watch called w."""
    process = start_obedient(processes)
    order(process, "spin 0 1 first")
    daemon.watch("w", "--pid", process.pid, "--threshold", "250ms")
    return process


def series(daemon, name):
    return [found for found in daemon.watch_status("w")["series"] if found["name"] == name]


def test_status_proves_that_a_quiet_program_is_watched(daemon, program):
    order(program, "sleep 2 20 tick\x1b[2J")
    wait_until(lambda: [found["count"] for found in series(daemon, "tick\x1b[2J")] == [20])
    (ticks,) = series(daemon, "tick\x1b[2J")
    assert MS <= ticks["p50_ns"] <= ticks["p99_ns"] <= ticks["worst_ns"]

    text = daemon.ctl("status").stdout
    assert "w: watching" in text
    assert "BLIND" not in text
    assert "\x1b" not in text
    assert [line.split()[0] for line in text.splitlines() if "frame tick" in line] == ["20"]


def test_status_tells_each_kind_of_blindness(daemon, processes):
    assert "Nothing is watched" in daemon.ctl("status").stdout

    unmarked = processes.start(["cat"])
    daemon.watch("unmarked", "--pid", unmarked.pid)
    daemon.watch("absent", "--comm", ABSENT)
    daemon.watch("paused", "--pid", processes.start(["cat"]).pid, "--start-paused")
    sections = {part.split(":")[0]: part for part in daemon.ctl("status").stdout.split("\n\n")}
    assert "BLIND       no frame marker was seen" in sections["unmarked"]
    assert "BLIND       no process matches" in sections["absent"]
    assert "BLIND       it is paused" in sections["paused"]

    unmarked.stop()
    wait_until(lambda: "its process has exited" in daemon.ctl("status").stdout)


@pytest.mark.captures(*CAPTURE_SOURCES)
def test_pause_and_resume(daemon, program):
    daemon.ctl("pause", "w")
    assert daemon.watch_status("w")["state"] == "paused"
    order(program, "sleep 300 1 unseen")
    daemon.ctl("resume", "w")
    order(program, "sleep 300 1 seen")
    daemon.wait_for_verdicts(name="seen")
    assert only(daemon.verdicts())["name"] == "seen"


@pytest.mark.captures(*CAPTURE_SOURCES)
def test_dump_returns_once_the_snapshot_is_stored(daemon, program):
    identifier = daemon.ctl("dump", "w").stdout.strip()
    assert (daemon.store / identifier / "window").exists()
    verdict = only(daemon.verdicts())
    assert (verdict["id"], verdict["pid"]) == (identifier, program.pid)


def test_unwatch_frees_the_name(daemon, program):
    assert "exists" in daemon.error("watch", "w", "--pid", program.pid)
    daemon.ctl("unwatch", "w")
    assert daemon.status()["watches"] == []
    daemon.watch("w", "--pid", program.pid)


@pytest.mark.parametrize("verb", ["unwatch", "pause", "resume", "dump"])
def test_unknown_watch_is_named(daemon, verb):
    assert "nobody" in daemon.error(verb, "nobody")


def test_relative_search_dir_reaches_the_daemon_as_an_absolute_one(daemon, tmp_path):
    daemon.ctl("watch", "w", "--comm", ABSENT, "--search-dir", "dbg", cwd=tmp_path)
    assert f"search-dir={tmp_path}/dbg" in daemon.watch_status("w")["options"]


def test_option_may_stand_before_the_verb_with_a_verb_as_its_value(daemon, spikectl):
    spikectl("--thread", "list", "--socket", daemon.socket, "watch", "--comm", ABSENT, "top")
    assert "thread=list" in daemon.watch_status("top")["options"]


def test_top_prints_updates_into_a_pipe(daemon):
    lines = daemon.ctl("top", "--json", "--count", "2", "--interval", "100ms").stdout.splitlines()
    first, second = [json.loads(line)["uptime_ns"] for line in lines]
    assert second >= first + 100 * MS


def test_top_is_live_on_a_terminal_and_restores_it(daemon, program, spikectl):
    ours, terminal = pty.openpty()
    settings = termios.tcgetattr(terminal)
    arguments = ["top", "--socket", daemon.socket, "--interval", "100ms"]
    top = spikectl.start(*arguments, stdin=terminal, stdout=terminal, env={"TERM": "xterm"})
    drawn = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            drawn.extend(os.read(ours, 65536))
        return text in drawn

    wait_until(lambda: shows(b"w: watching"))
    order(program, "spin 1 3 later")
    wait_until(lambda: shows(b"frame later"))
    os.write(ours, b"q")
    wait_until(lambda: shows(b"\x1b[?1049l"))
    assert top.wait() == 0
    assert termios.tcgetattr(terminal) == settings
    os.close(ours)
    os.close(terminal)
