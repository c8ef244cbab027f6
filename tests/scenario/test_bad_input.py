"""Mistakes get a message that names the cause, a non-zero status, and no crash."""

import socket
from pathlib import Path

import pytest

from harness import only
from harness.needs import BEST_CAPTURE
from harness.obedient import obedient_program, order

# Pids stay below this.
NO_PID = int(Path("/proc/sys/kernel/pid_max").read_text())


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "no verb"),
        (["staus"], "did you mean 'status'"),
        (["status", "--frob"], "--frob"),
        (["status", "extra"], "usage: spikectl status"),
        (["status", "--socket"], "--socket"),
        (["pause"], "NAME"),
        (["watch", "w"], "say what to watch"),
        (["watch", "two words", "--comm", "x"], "cannot name a watch"),
        (["top", "--interval", "1ms"], "out of range"),
        (["run"], "say what to watch"),
        (["run", "--"], "say what to watch"),
        (["run", "./program"], "put -- before"),
        (["run", "--pid", NO_PID, "--", "true"], "not both"),
        (["run", "--pid", "abc"], "--pid"),
        (["run", "--threshold", "fast", "--", "true"], "--threshold"),
        (["run", "--threshold", "100", "--", "true"], "ms"),
        (["run", "--threshold", "-5ms", "--", "true"], "--threshold"),
        (["run", "--trigger", "frames", "--", "true"], "frame"),
        (["run", "--stacks", "all", "--", "true"], "dwarf|fp|none"),
    ],
    ids=lambda value: " ".join(map(str, value)) if isinstance(value, list) else "",
)
def test_wrong_usage(spikectl, arguments, message):
    result = spikectl(*arguments, check=False)
    assert result.returncode == 2
    assert message in result.stderr
    assert result.stdout == ""


def test_missing_process_in_run(spikectl):
    assert f"no process with pid {NO_PID}" in spikectl.error("run", "--pid", NO_PID)


def test_missing_process_in_watch(daemon):
    assert str(NO_PID) in daemon.error("watch", "w", "--pid", NO_PID)
    assert daemon.status()["watches"] == []


def test_store_that_cannot_be_made_keeps_the_command_from_starting(spikectl, tmp_path):
    message = spikectl.error("run", "--store", "/dev/null/store", "--", "touch", tmp_path / "ran")
    assert "cannot create the store /dev/null/store" in message
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("verb", [["status"], ["top"], ["reload"], ["dump", "w"]], ids=str)
@pytest.mark.parametrize("name", ["missing", "stale", "long" * 40])
def test_unreachable_daemon(spikectl, tmp_path, verb, name):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(tmp_path / "stale"))
    message = spikectl.error(*verb, "--socket", tmp_path / name)
    assert f"cannot reach the daemon at {tmp_path / name}" in message


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n\r\n"])
def test_socket_of_something_else(spikectl, tmp_path, answer):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(tmp_path / "other"))
        server.listen()
        process = spikectl.start("status", "--socket", tmp_path / "other")
        with server.accept()[0] as connection:
            connection.sendall(answer)
    assert process.wait() == 1
    assert "cannot reach the daemon" in process.stderr


@pytest.mark.captures(BEST_CAPTURE)
def test_damaged_snapshot_is_refused_and_the_others_stay_readable(run, spikectl):
    process = run.start("--threshold", "100ms", "--", obedient_program())
    order(process, "sleep 300 1 damaged")
    order(process, "sleep 300 1 sound")
    process.close_input()
    assert process.wait() == 0
    damaged, sound = [only(run.printed(process), name)["id"] for name in ("damaged", "sound")]

    window = run.store / damaged / "window"
    whole = window.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 0x10]) + whole[middle + 1 :]
    for content in (b"", whole[:3], whole[:middle], whole[:-1], flipped, bytes(len(whole))):
        window.write_bytes(content)
        assert damaged in spikectl.error("show", damaged, "--store", run.store)
        assert spikectl.json("show", sound, "--store", run.store)["cause"] == "sleep"
        assert sound in spikectl("list", "--store", run.store, check=False).stdout
