"""`spikectl run` as a wrapper: the command must not notice it, and nothing may stay behind."""

import fcntl
import json
import os
import pty
import shutil
import signal
import termios
from pathlib import Path

import pytest

from harness import COLLECTOR, SPIKECTL, SPIKED, named, only, wait_until
from harness.needs import BEST_CAPTURE
from harness.obedient import obedient_program, order, start_obedient

pytestmark = pytest.mark.captures(BEST_CAPTURE)

THRESHOLD = ["--threshold", "100ms"]


def daemon_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    (pid,) = [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "spiked\n"]
    return int(pid)


def has_ended(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -9 $$", 137)])
def test_exits_with_the_status_of_the_command(run, script, status):
    assert run("--", "sh", "-c", script, check=False).returncode == status


@pytest.mark.parametrize("command, status", [("/no/such/program", 127), ("/etc/passwd", 126)])
def test_command_that_cannot_run(run, command, status):
    result = run("--", command, check=False)
    assert result.returncode == status
    assert f"cannot run {command}" in result.stderr


def test_command_inherits_no_descriptor_or_signal_state_of_ours(run, processes):
    for command in (["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]):
        assert run("--", *command).stdout == processes.run(command).stdout


@pytest.mark.parametrize("given, seen", [(None, "0"), ("3", "3")])
def test_sets_the_variables_of_the_collector(run, given, seen):
    names = ["INTEL_LIBITTNOTIFY64", "INTEL_JIT_PROFILER64", "KMP_FORKJOIN_FRAMES_MODE"]
    result = run("--", "printenv", *names, env={"KMP_FORKJOIN_FRAMES_MODE": given})
    assert result.stdout.split() == [str(COLLECTOR.resolve())] * 2 + [seen]


def test_collector_that_does_not_load_is_kept_from_the_command(processes, capture, tmp_path):
    for program in (SPIKED, SPIKECTL):
        shutil.copy(program, tmp_path)
    (tmp_path / "libspiked.so").write_text("not a library")
    script = "echo ${INTEL_LIBITTNOTIFY64-unset}"
    result = processes.run([tmp_path / "spikectl", "run", "--", "sh", "-c", script])
    assert result.stdout == "unset\n"
    assert "the collector does not load" in result.stderr


def test_says_so_when_it_saw_no_marker(run, capture):
    message = run("--", "true").stderr
    assert f"watching true with {capture} capture" in message
    assert "no frame marker was seen" in message
    assert "--trigger loop" in message


def test_prints_text_and_stores_where_list_looks(spikectl, capture):
    process = spikectl.start("run", *THRESHOLD, "--", obedient_program())
    order(process, "sleep 300 1 nap")
    process.close_input()
    assert process.wait() == 0
    assert "frame nap took" in process.stdout
    assert "do_sleep" in process.stdout
    assert "marker" not in process.stderr
    assert (Path(os.environ["XDG_STATE_HOME"]) / "spiked").is_dir()
    assert named(spikectl.json("list"), "nap")


def test_follows_children(run):
    script = 'echo sleep 300 | "$0"; true'
    verdicts = run(*THRESHOLD, "--", "sh", "-c", script, obedient_program()).verdicts
    assert only(verdicts)["cause"] == "sleep"


def test_deferred_spike_is_announced_by_its_id(run, spikectl):
    process = run.start(*THRESHOLD, "--finalize", "deferred", "--", obedient_program())
    order(process, "sleep 300")
    process.close_input()
    assert process.wait() == 0
    announced = json.loads(process.stdout.splitlines()[-1])
    assert announced == {"id": only(spikectl.verdicts(run.store))["id"]}


def test_passes_a_signal_on_and_still_reports(run, tmp_path):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    process = run.start(*THRESHOLD, "--", obedient_program(), env={"TMPDIR": temporary})
    daemon = daemon_of(process)
    order(process, "sleep 300")
    assert process.stop() == 128 + signal.SIGTERM
    assert only(run.printed(process))["name"] == "sleep"
    assert has_ended(daemon)
    assert list(temporary.iterdir()) == []


def test_daemon_survives_ctrl_c_long_enough_to_report(run):
    keyboard, terminal = pty.openpty()
    process = run.start(
        *THRESHOLD,
        *["--after", "30s", "--", obedient_program()],
        stdin=terminal,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb"):
        keys.write(b"sleep 300\n")
        process.wait_for_output("done")
        keys.write(b"\x03")
        assert process.wait() == 128 + signal.SIGINT
    assert only(run.printed(process))["name"] == "sleep"


def test_daemon_does_not_outlive_a_killed_run(run, tmp_path):
    process = run.start("--socket", tmp_path / "control", "--", obedient_program())
    process.wait_for_output("ready")
    daemon = daemon_of(process)
    process.stop(signal.SIGKILL)
    wait_until(lambda: has_ended(daemon), "the daemon to end")
    process.send("spin 1")
    wait_until(lambda: "done" in process.stdout, "the command to go on")


def test_command_outlives_the_daemon(run):
    process = run.start("--", obedient_program())
    process.wait_for_output("ready")
    os.kill(daemon_of(process), signal.SIGKILL)
    process.wait_for_output("spiked has ended")
    order(process, "spin 1")
    process.close_input()
    assert process.wait() == 0


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "exit"])
def test_pid_ends_on_a_signal_or_with_its_target(run, processes, ending):
    target = start_obedient(processes)
    order(target, "spin 1")
    process = run.start(*THRESHOLD, "--pid", target.pid)
    order(target, "sleep 300")
    if ending == "exit":
        target.close_input()
    else:
        process.signal(getattr(signal, ending))
    assert process.wait() == 0
    assert only(run.printed(process), "sleep")["pid"] == target.pid
    assert ending == "exit" or target.returncode is None


def test_pid_ends_with_the_duration(run, processes):
    target = start_obedient(processes)
    run("--pid", target.pid, "--duration", "200ms")
    assert target.returncode is None


def test_start_paused_is_resumed_through_the_socket(run, spikectl, tmp_path):
    socket = ["--socket", tmp_path / "control"]
    process = run.start(*THRESHOLD, *socket, "--start-paused", "--", obedient_program())
    order(process, "sleep 300 1 unseen")
    spikectl("resume", "run", *socket)
    order(process, "sleep 300 1 seen")
    process.close_input()
    assert process.wait() == 0
    assert only(run.printed(process))["name"] == "seen"


def test_leaves_another_daemons_socket_alone(run, daemon):
    assert run("--socket", daemon.socket, "--", "true", check=False).returncode == 1
    assert daemon.status()["watches"] == []


def test_a_program_that_never_resumes_is_not_said_to_lack_markers(run):
    process = run.start(*THRESHOLD, "--start-paused", "--", obedient_program())
    order(process, "sleep 1")
    process.close_input()
    process.wait()
    assert "check that the program resumes" in process.stderr
    assert "no frame marker" not in process.stderr


def test_a_run_that_ends_while_still_paused_says_that_nothing_was_timed(run, processes):
    program = start_obedient(processes)
    process = run.start(*THRESHOLD, "--start-paused", "--pid", program.pid)
    process.stop(signal.SIGINT)
    assert "nothing was timed" in process.stderr
